//! Compact views of Kubernetes objects, as caches hold them and planners read them.

mod change;
mod demand;
mod fleet;
mod node;
mod object;
mod pod;
mod restart;
mod server;

pub use change::Change;
pub use demand::Demand;
pub use fleet::{Autoscaler, Fleet, GameServerSet};
pub use node::Node;
pub use object::{CacheEntry, Key, Meta, MetadataOnly, Object, Owner, RawObject, ResourceVersion};
pub use pod::{ContainerState, ContainerStatus, Exit, Phase, Pod, Running, Waiting};
pub use restart::RestartSettings;
pub use server::Server;
