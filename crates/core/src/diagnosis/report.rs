//! The result of a diagnosis. It serializes as the output of `dromos why -o json`.

use serde::Serialize;

use super::event::Event;

const MAX_WARNING_COUNT: usize = 5;

/// The state of one Fleet or GameServer, and the causes of that state.
#[derive(Default, Serialize)]
pub struct Diagnosis {
    /// `Fleet` or `GameServer`.
    pub kind: &'static str,
    /// The object's name.
    pub name: String,
    /// Whether the object is in its desired state.
    #[serde(rename = "ok")]
    pub is_healthy: bool,
    /// The object's state, in one or two sentences.
    pub summary: String,
    /// Empty if the object is healthy, or if the objects that show the cause could not be read.
    pub causes: Vec<Cause>,
    /// The most recent Warning Events, oldest first.
    pub warnings: Vec<Event>,
    /// The errors from reading related objects. The caller sets them.
    #[serde(rename = "unread")]
    pub read_errors: Vec<String>,
}

/// One reason for which an object is not in its desired state.
#[derive(Clone, Default, Serialize)]
pub struct Cause {
    /// The cause in one sentence. A Fleet's servers are grouped by it.
    #[serde(rename = "what")]
    pub summary: String,
    /// The original message from Kubernetes or the controller. May be empty.
    pub detail: String,
    /// What the operator can do. May be empty.
    #[serde(rename = "advice")]
    pub remediation: String,
    /// The last lines of the log at `log_source`. The caller sets them.
    pub log: Vec<String>,
    /// The container whose log is relevant.
    #[serde(skip)]
    pub log_source: Option<LogSource>,
    /// In a Fleet's diagnosis, the names of the servers that have this cause.
    pub servers: Vec<String>,
}

/// Identifies a log in a server's Pod.
#[derive(Clone)]
pub struct LogSource {
    /// The container's name.
    pub container: String,
    /// Whether to read the log from before the container's last restart.
    pub is_previous_run: bool,
}

impl Cause {
    pub(super) fn new(summary: impl Into<String>) -> Self {
        Self {
            summary: summary.into(),
            ..Self::default()
        }
    }

    pub(super) fn with_detail(self, detail: impl Into<String>) -> Self {
        Self {
            detail: detail.into(),
            ..self
        }
    }

    pub(super) fn with_remediation(self, remediation: impl Into<String>) -> Self {
        Self {
            remediation: remediation.into(),
            ..self
        }
    }

    pub(super) fn with_current_log(mut self, container: &str) -> Self {
        self.log_source = Some(LogSource {
            container: container.into(),
            is_previous_run: false,
        });
        self
    }

    pub(super) fn with_previous_log(mut self, container: &str) -> Self {
        self.log_source = Some(LogSource {
            container: container.into(),
            is_previous_run: true,
        });
        self
    }
}

/// Returns the last [`MAX_WARNING_COUNT`] warnings among `events`, in their order.
pub(super) fn select_recent_warnings(events: &[Event]) -> Vec<Event> {
    let newest_first = events.iter().rev().filter(|event| event.is_warning());
    let mut warnings: Vec<Event> = newest_first.take(MAX_WARNING_COUNT).cloned().collect();
    warnings.reverse();
    warnings
}
