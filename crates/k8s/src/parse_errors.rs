//! Warning Events for the objects that a cache omits because they do not parse.

use dromos_api::Kind;

use crate::events::Events;
use dromos_core::model::Meta;

/// Bounds the backlog of a cache that never gets a recorder, such as one in the CLI.
const MAX_BACKLOG_LENGTH: usize = 1000;

#[derive(Default)]
pub(crate) struct ParseErrors {
    events: Option<Events>,
    /// The errors from before `events` was set.
    backlog: Vec<(Kind, Meta, String)>,
}

impl ParseErrors {
    pub fn set_events(&mut self, events: Events) {
        self.events = Some(events);
        for (kind, meta, error) in std::mem::take(&mut self.backlog) {
            self.report(kind, meta, error);
        }
    }

    pub fn report(&mut self, kind: Kind, meta: Meta, error: String) {
        if let Some(events) = &self.events {
            let message = format_args!(
                "The {} is ignored, because it cannot be parsed: {error}",
                kind.name
            );
            events.record_warning(kind, &meta, "Unreadable", message);
        } else if self.backlog.len() < MAX_BACKLOG_LENGTH {
            self.backlog.push((kind, meta, error));
        }
    }
}
