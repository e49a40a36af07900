//! The allocation planner. [`Picker`] takes requests and object changes, and returns [`Effect`]s.
//!
//! ```text
//! request ─→ pick ─→ server queue ─→ batch ─→ conditional write ─→ next version of the server
//!             ↑                                                       │             │
//!             └───────────────── lacks the write ID ──────────────────┘      has the write ID
//!                                                                                   ↓
//!                                                                               response
//! ```
//!
//! The index holds a projection of each server: its state after its pending requests. Later
//! requests therefore pack exactly and share the server's next write. Correctness does not depend
//! on the projection. Each request is checked against the stored server when its write is built,
//! the write is conditional on that version, and a caller gets an allocation only from a stored
//! version.

mod batch;
mod edit;
mod effect;
mod error;
mod ids;
mod index;
mod mutation;
mod pending_request;
mod picker;
pub mod plugin_document;
mod reply_records;
mod request;
mod retry_keys;
mod size;
mod wait_queue;
mod write_id;

pub use edit::Edit;
pub use effect::{Effect, Response, UNDELIVERED_MESSAGE, UNDELIVERED_REASON, Write};
pub use error::{AllocationError, AllocationResult};
pub use ids::{RequestId, RunId};
pub use index::NodeHealth;
pub use picker::{MAX_ACTIVE_REQUESTS, MAX_WRITES_IN_FLIGHT, Picker};
pub use request::{Request, parse_wait_timeout, validate_namespace, validate_retry_key};
pub use retry_keys::KeyDigest;
