//! A queued Event, and its manifest.

use std::sync::Arc;

use dromos_api::{Kind, ObjectMeta};
use dromos_core::model::{Key, Meta};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::{self, EventSource, ObjectReference};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

const MAX_MESSAGE_BYTES: usize = 1000;

/// The `type` of an Event.
#[derive(Clone, Copy, PartialEq, Eq, Hash, strum::Display)]
pub enum Severity {
    Normal,
    Warning,
}

pub struct Event {
    pub severity: Severity,
    /// The key of the involved object.
    pub key: Key,
    kind: Kind,
    uid: Arc<str>,
    reason: String,
    message: String,
    occurred_at: Timestamp,
}

impl Event {
    pub fn new(severity: Severity, kind: Kind, object: &Meta, reason: &str, message: &str) -> Self {
        Self {
            severity,
            key: object.key.clone(),
            kind,
            uid: object.uid.clone(),
            reason: reason.into(),
            message: message[..message.floor_char_boundary(MAX_MESSAGE_BYTES)].to_owned(),
            occurred_at: Timestamp::now(),
        }
    }

    pub fn into_manifest(self, component: &str) -> v1::Event {
        // k8s-openapi's `Time` holds a type of an older jiff.
        let timestamp = k8s_openapi::jiff::Timestamp::from_second(self.occurred_at.as_second());
        let time = timestamp.ok().map(Time);
        v1::Event {
            metadata: ObjectMeta {
                generate_name: Some(format!("{}-", self.key.name)),
                ..ObjectMeta::default()
            },
            involved_object: ObjectReference {
                api_version: Some(self.kind.api_version.into()),
                kind: Some(self.kind.name.into()),
                namespace: Some(self.key.namespace.to_string()),
                name: Some(self.key.name.to_string()),
                uid: Some(self.uid.to_string()),
                ..ObjectReference::default()
            },
            type_: Some(self.severity.to_string()),
            reason: Some(self.reason),
            message: Some(self.message),
            source: Some(EventSource {
                component: Some(component.into()),
                host: None,
            }),
            reporting_component: Some(component.into()),
            first_timestamp: time.clone(),
            last_timestamp: time,
            count: Some(1),
            ..v1::Event::default()
        }
    }
}
