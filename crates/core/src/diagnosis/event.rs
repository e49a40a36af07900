//! The fields of a Kubernetes Event that a diagnosis reads.

use std::sync::Arc;

use dromos_api::{Kind, State};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// A Kubernetes Event. It serializes as an entry of `warnings` in `dromos why -o json`.
#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Event {
    #[serde(rename = "type", skip_serializing)]
    severity: String,
    /// The machine-readable reason, such as `FailedMount`.
    pub reason: String,
    /// The description for people.
    pub message: String,
    pub(super) involved_object: ObjectReference,
    #[serde(skip_serializing)]
    source: EventSource,
    last_timestamp: Option<Timestamp>,
    /// The scheduler sets this instead of `last_timestamp`.
    event_time: Option<Timestamp>,
}

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default)]
pub(super) struct ObjectReference {
    pub kind: String,
    pub uid: Arc<str>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct EventSource {
    component: String,
}

impl Event {
    /// The time of the Event's last occurrence.
    pub fn timestamp(&self) -> Timestamp {
        self.last_timestamp.or(self.event_time).unwrap_or_default()
    }

    pub(super) fn is_warning(&self) -> bool {
        self.severity == "Warning"
    }

    pub(super) fn is_about(&self, kind: Kind) -> bool {
        self.involved_object.kind == kind.name
    }

    /// Whether the Event records a change to the state Unhealthy.
    pub(super) fn is_unhealthy_transition(&self) -> bool {
        self.reason == State::Unhealthy.as_str()
    }

    /// The sidecar sets the state Unhealthy only when the game misses its health pings.
    pub(super) fn is_health_check_failure(&self) -> bool {
        self.is_unhealthy_transition()
            && self.source.component == dromos_api::names::SIDECAR_EVENT_COMPONENT
    }
}
