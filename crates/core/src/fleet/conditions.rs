//! Builds and searches the conditions of a status.

use dromos_api::Time;
use dromos_api::fleet::Condition;
use jiff::Timestamp;

const MAX_MESSAGE_CHARS: usize = 1000;

/// Builds the conditions of one status. A condition whose `status` is unchanged keeps its
/// `lastTransitionTime`.
pub struct ConditionBuilder<'a> {
    pub stored: &'a [Condition],
    pub generation: i64,
    pub now: Timestamp,
}

impl ConditionBuilder<'_> {
    pub fn build(&self, kind: &str, is_true: bool, reason: &str, message: &str) -> Condition {
        let status = if is_true { "True" } else { "False" };
        let unchanged_condition = self
            .stored
            .iter()
            .find(|stored| stored.kind == kind && stored.status == status);
        let last_transition_time = match unchanged_condition {
            Some(stored) => stored.last_transition_time.clone(),
            None => Some(Time(self.now)),
        };
        Condition {
            kind: kind.into(),
            status: status.into(),
            reason: reason.into(),
            message: message.chars().take(MAX_MESSAGE_CHARS).collect(),
            observed_generation: self.generation,
            last_transition_time,
        }
    }
}

/// Returns the condition whose `type` is `kind`, if its `status` is True.
pub fn find_true_condition<'a>(conditions: &'a [Condition], kind: &str) -> Option<&'a Condition> {
    conditions
        .iter()
        .find(|condition| condition.kind == kind && condition.status == "True")
}
