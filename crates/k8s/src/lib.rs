//! Access to Kubernetes: the API client, caches, work queues, Events and leader election.
//!
//! ```text
//! API server --watch--> Cache<T> --Change--> reconciler --conditional write--> API server
//!                          ^---------------- the write's response ----------------'
//! ```

#![deny(missing_docs)]

mod cache;
mod client;
mod context;
mod error;
mod events;
mod fair_semaphore;
mod lease;
mod metrics;
mod paging;
mod parse_errors;
mod queue;
mod scope;
mod store;
mod watch;

pub use cache::{Cache, Changes};
pub use client::{ApiClient, Precondition, build_collection_path};
pub use context::ControllerContext;
pub use dromos_core::api_error::ApiErrorKind;
pub use error::{ApiError, ignore_not_found};
pub use events::Events;
pub use fair_semaphore::{FairPermit, FairSemaphore};
pub use lease::{LEASE_NAME, Lease, LeaseSpec, watch_lease};
pub use queue::{Action, Queue, QueueKey};
pub use scope::Scope;
