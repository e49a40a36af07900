//! The harness for tests and benchmarks on a real Kubernetes cluster.
//!
//! A test creates a [`Namespace`] on the shared cluster, where the chart is installed, or starts a
//! [`Cluster`] of its own. Kubernetes objects are plain JSON. Helpers panic with the cause of a
//! failure; those named `try_*` return the error instead.

mod allocator;
mod allocator_client_config;
mod audit;
mod cluster;
mod failure_report;
mod game;
mod install;
mod namespace;
mod network;
mod port_forward;
mod resource_client;
mod service;
mod usage;

pub use allocator::{AllocatorClient, AllocatorService, decode_secret_entry};
pub use allocator_client_config::AllocatorClientConfig;
pub use audit::AuditEntry;
pub use cluster::{Cluster, ClusterOptions};
pub use dromos_test_support::*;
pub use game::GameClient;
pub use install::{SYSTEM_NAMESPACE, System, get_agones_source_path, read_agones_minor_version};
pub use namespace::Namespace;
pub use resource_client::{RequestError, ResourceClient, Watch};
pub use usage::{ResourceUsage, list_process_ids};
