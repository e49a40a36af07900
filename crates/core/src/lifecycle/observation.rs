//! The input of the lifecycle planner.

use std::time::Duration;

use jiff::Timestamp;

use crate::model::{Node, Pod, Server};

/// The observed state of one server and its related objects.
pub struct Observation<'a> {
    /// The server to plan for.
    pub server: &'a Server,
    /// The Pod with the server's name, which may have another owner.
    pub pod: Option<&'a Pod>,
    /// The node that `pod` is bound to.
    pub node: Option<&'a Node>,
    /// The time since the addresses of `node` last changed.
    pub node_addresses_age: Duration,
    /// Whether the Pod's service account was recreated after the Pod got its token.
    pub is_token_revoked: bool,
    /// The current time.
    pub now: Timestamp,
}
