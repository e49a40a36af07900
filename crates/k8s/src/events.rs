//! Kubernetes Events, written in the background and with best effort. Normal ones are shed under
//! load.

mod event;
mod limits;
mod writer;

use std::fmt::Display;
use std::sync::Arc;

use dromos_api::Kind;
use dromos_core::model::Meta;
use dromos_server::metrics::{Counter, ShedWork};
use parking_lot::Mutex;
use tokio::sync::mpsc;
use tokio::time::Instant;

use self::event::{Event, Severity};
use self::limits::Limits;
use crate::client::ApiClient;
use crate::error::ApiError;

/// Records Events without blocking. Clones share one writer.
#[derive(Clone)]
pub struct Events {
    sender: mpsc::UnboundedSender<Event>,
    limits: Arc<Mutex<Limits>>,
    shed_normal_events: Counter,
}

impl Events {
    /// Starts the writer. `component` is the `source.component` of the Events.
    pub fn start(client: ApiClient, component: &'static str) -> Self {
        let shed_normal_events = client.metrics().get_shed_counter(ShedWork::NormalEvent);
        let (sender, receiver) = mpsc::unbounded_channel();
        tokio::spawn(writer::write_events(client, component, receiver));
        Self {
            sender,
            limits: Arc::default(),
            shed_normal_events,
        }
    }

    /// Records a Normal Event about `object`, unless the rate limit of its `kind` is exceeded.
    pub fn record_normal(&self, kind: Kind, object: &Meta, reason: &str, message: impl Display) {
        let now = Instant::now().into_std();
        if self
            .limits
            .lock()
            .admit_normal(kind, &object.key.namespace, now)
        {
            let event = Event::new(Severity::Normal, kind, object, reason, &message.to_string());
            let _ = self.sender.send(event);
        } else {
            self.shed_normal_events.inc();
        }
    }

    /// Records a Warning Event about `object`. Duplicates are dropped, so every reconcile may call
    /// it.
    pub fn record_warning(&self, kind: Kind, object: &Meta, reason: &str, message: impl Display) {
        let message = message.to_string();
        self.record_warning_with_cause(&message, kind, object, reason, &message);
    }

    /// Like [`Events::record_warning`], for a `message` whose details vary. Warnings with the same
    /// `cause` are duplicates.
    pub fn record_warning_with_cause(
        &self,
        cause: &str,
        kind: Kind,
        object: &Meta,
        reason: &str,
        message: &str,
    ) {
        let now = Instant::now().into_std();
        if self
            .limits
            .lock()
            .admit_warning(&object.uid, reason, cause, now)
        {
            tracing::warn!(kind = kind.name, object = %object.key, reason, "{message}");
            let event = Event::new(Severity::Warning, kind, object, reason, message);
            let _ = self.sender.send(event);
        }
    }

    /// Call it each time that `operation`, such as `create the Pod`, fails for `object`. If the
    /// failures persist, it records a Warning Event and returns true. It ignores conflicts and
    /// deleted objects.
    pub fn report_failure(
        &self,
        kind: Kind,
        object: &Meta,
        operation: &str,
        error: &ApiError,
    ) -> bool {
        if error.is_conflict() || error.is_not_found() {
            return false;
        }
        let now = Instant::now().into_std();
        let is_persistent = self
            .limits
            .lock()
            .record_failure(&object.uid, operation, now);
        if is_persistent {
            let message = format!("Cannot {operation}: {}", error.kind);
            self.record_warning_with_cause(operation, kind, object, "WriteFailed", &message);
        }
        is_persistent
    }
}
