//! Types that describe why a set's servers do not become Ready, or do not stay Ready.

/// The scheduler reports its causes only as text. Removing another Pod cannot clear these.
const NODE_MISMATCH_CAUSES: [&str; 2] = ["node affinity/selector", "untolerated taint"];
const CAPACITY_CAUSES: [&str; 5] = [
    "Insufficient",
    "free ports",
    "Too many pods",
    "anti-affinity",
    "topology spread",
];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SetHealth {
    #[default]
    Healthy,
    /// The servers wait for a node or a quota, so removing others may help.
    InsufficientCapacity,
    /// The servers crash or cannot start.
    Failing,
}

/// Why a set does not reach its desired number of Ready servers.
#[derive(Clone, Debug, PartialEq)]
pub struct StallCause {
    /// The reason of the Fleet's conditions and of its Event.
    pub reason: &'static str,
    /// The message that accompanies `reason`.
    pub message: String,
    pub(crate) health: SetHealth,
    /// Whether clearing the cause requires an operator.
    pub(crate) is_permanent: bool,
}

/// Why a Pod is not running.
#[derive(Clone, Debug, PartialEq)]
pub struct PodFailure {
    pub stage: PodStage,
    pub message: String,
}

/// The step that a Pod cannot complete. Of several Pods, the one with the lowest is reported.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum PodStage {
    Creation,
    Startup,
    Scheduling,
}

impl PodFailure {
    /// Whether the Pod is unschedulable, and removing another Pod could make it schedulable.
    pub fn is_capacity_shortage(&self) -> bool {
        self.stage == PodStage::Scheduling
            && (self.contains_any(&CAPACITY_CAUSES) || !self.contains_any(&NODE_MISMATCH_CAUSES))
    }

    fn contains_any(&self, causes: &[&str]) -> bool {
        causes.iter().any(|cause| self.message.contains(cause))
    }
}

/// The API server reports an exceeded quota only in its message, with no status code of its own.
pub fn is_quota_message(message: &str) -> bool {
    message.contains("exceeded quota")
}
