//! The SDK service: one implementation for gRPC and REST, in a cluster and in local mode.

mod call;
mod counters;
mod lifecycle;
pub mod lists;
mod local_allocation;
mod metadata;
mod players;
mod recorder;
mod service;
mod status;
mod watch;

pub use call::Call;
pub use recorder::CallRecorder;
pub use service::{Sdk, SdkConfig};
pub use watch::Watch;
