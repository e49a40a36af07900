//! Whether the kubelet restarts a container after it exits.

use serde::Deserialize;

/// The restart settings that apply to the game's container.
#[derive(Clone, Debug, Default)]
pub struct RestartSettings {
    /// The container's `restartPolicy`, or the Pod's if the container has none.
    pub(crate) policy: RestartPolicy,
    /// The container's `restartPolicyRules`, which take precedence over `policy`.
    pub(crate) rules: Vec<RestartRule>,
    /// Whether any container of the Pod has a rule with the action `RestartAllContainers`.
    pub(crate) has_restart_all_rule: bool,
    /// Whether the kubelet is carrying out such a rule now.
    pub(crate) is_restarting_all: bool,
}

impl RestartSettings {
    /// Whether the kubelet restarts the container after it exits with `exit_code`.
    pub fn restarts_after(&self, exit_code: i32) -> bool {
        if self.is_restarting_all {
            return true;
        }
        let matching_rule = self
            .rules
            .iter()
            .find(|rule| rule.matches_exit_code(exit_code));
        if matching_rule.is_some_and(|rule| rule.action != RestartAction::Unknown) {
            return true;
        }
        match self.policy {
            RestartPolicy::Always => true,
            RestartPolicy::OnFailure => exit_code != 0,
            RestartPolicy::Never => false,
        }
    }

    /// Whether some exit, of this container or another, makes the kubelet restart this container.
    pub fn can_restart(&self) -> bool {
        self.policy != RestartPolicy::Never || !self.rules.is_empty() || self.has_restart_all_rule
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
pub(crate) enum RestartPolicy {
    Never,
    OnFailure,
    /// The kubelet treats a value that it does not know in the same way.
    #[default]
    #[serde(other)]
    Always,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct RestartRule {
    pub action: RestartAction,
    exit_codes: ExitCodes,
}

impl RestartRule {
    fn matches_exit_code(&self, exit_code: i32) -> bool {
        let is_listed = self.exit_codes.values.contains(&exit_code);
        match self.exit_codes.operator {
            Operator::In => is_listed,
            Operator::NotIn => !is_listed,
            Operator::Unknown => false,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
pub(crate) enum RestartAction {
    Restart,
    RestartAllContainers,
    #[default]
    #[serde(other)]
    Unknown,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct ExitCodes {
    operator: Operator,
    values: Vec<i32>,
}

#[derive(Clone, Copy, Debug, Default, Deserialize)]
enum Operator {
    In,
    NotIn,
    #[default]
    #[serde(other)]
    Unknown,
}
