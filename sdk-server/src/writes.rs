//! The write buffer: the stored GameServer, the game's pending mutations, and the patch between
//! them.
//!
//! ```text
//! SDK call -> Mutation -> Queue --WriteBuffer::next_batch--> patch -> API server
//!                           ^-----WriteBuffer::observe------ response or watch event
//! ```
//!
//! This module has no I/O, clock, channel or gRPC type. It returns `Notifications`, which
//! `Store` delivers to the waiting tasks.

mod buffer;
mod dropped;
mod error;
mod fit;
mod merge;
#[cfg(test)]
mod model;
mod mutation;
mod notifications;
mod patch;
mod queue;
mod size;
mod state;
#[cfg(test)]
mod tests;

pub use buffer::WriteBuffer;
pub use error::{AcceptError, JournalError, WriteError, WriteResult};
pub use mutation::{CounterChange, KeyChanges, ListChange, ListTarget, MetadataChange, Mutation};
pub use notifications::SidecarEvent;
pub use patch::Batch;
pub use queue::ReadyOrder;
pub use size::measure_server;
pub use state::{StateChange, StateRules};
