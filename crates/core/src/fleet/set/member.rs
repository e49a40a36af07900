//! One server of a set, with the transitions that have been observed for it.

use std::sync::Arc;

use dromos_api::{State, TerminationCode, names};
use jiff::{SignedDuration, Timestamp};

use super::backoff::MIN_READY_DURATION;
use crate::model::Server;

/// A server that has been in use and turns Unhealthy later than this does not count against its
/// version, since some games end every match with a non-zero exit code.
const MAX_FAILED_MATCH_LIFETIME: SignedDuration = SignedDuration::from_mins(2);
/// The same for an unused server whose game exits with code 0, as a game with an idle timeout does.
const MAX_FAILED_EXIT_LIFETIME: SignedDuration = SignedDuration::from_secs(30);

#[derive(Debug)]
pub struct Member {
    pub server: Arc<Server>,
    pub first_seen_at: Timestamp,
    pub state_changed_at: Timestamp,
    /// When the server was first observed Ready or in use.
    pub first_ready_at: Option<Timestamp>,
    /// The planner chose to remove the server, so its termination is not a failure.
    pub is_removal_requested: bool,
    pub has_been_in_use: bool,
}

impl Member {
    pub fn new(server: Arc<Server>, now: Timestamp) -> Self {
        Self {
            has_been_in_use: server.status.state.is_in_use(),
            server,
            first_seen_at: now,
            state_changed_at: now,
            first_ready_at: None,
            is_removal_requested: false,
        }
    }

    /// Returns the time in the server's annotation, if it is Unhealthy and has never been Ready.
    ///
    /// A sidecar may write that time, so it is clamped to the interval from the server's creation
    /// to the observed failure.
    pub fn get_unhealthy_before_ready_time(&self) -> Option<Timestamp> {
        if self.server.status.state != State::Unhealthy || self.first_ready_at.is_some() {
            return None;
        }
        let annotated_time =
            self.parse_time_annotation(names::UNHEALTHY_BEFORE_READY_ANNOTATION)?;
        let not_before_creation = annotated_time.max(self.server.meta.created_at);
        Some(not_before_creation.min(self.state_changed_at))
    }

    /// Returns when a server in Error entered that state. The annotation survives a failover.
    pub fn get_error_time(&self) -> Timestamp {
        match self.parse_time_annotation(names::ERRORED_AT_ANNOTATION) {
            Some(annotated_time) => annotated_time.min(self.state_changed_at),
            None => self.state_changed_at,
        }
    }

    fn parse_time_annotation(&self, key: &str) -> Option<Timestamp> {
        self.server.meta.annotation(key)?.parse().ok()
    }

    /// Whether this server, which terminated `lifetime` after Ready, counts against its version.
    pub fn is_version_failure(&self, lifetime: SignedDuration) -> bool {
        let code = TerminationCode::from_annotations(&self.server.meta.annotations);
        if self.is_removal_requested
            || self.server.meta.is_deleting
            || code.is_some_and(TerminationCode::is_external)
        {
            return false;
        }
        let is_unhealthy = self.server.status.state == State::Unhealthy;
        if self.has_been_in_use {
            return is_unhealthy && lifetime < MAX_FAILED_MATCH_LIFETIME;
        }
        // With no code, the game called Shutdown.
        let max_lifetime = if code.is_some() {
            MAX_FAILED_EXIT_LIFETIME
        } else {
            MIN_READY_DURATION
        };
        is_unhealthy || lifetime < max_lifetime
    }
}

/// Whether `server` is Ready or in use, and is not being deleted.
pub fn is_serving(server: &Server) -> bool {
    let state = server.status.state;
    !server.meta.is_deleting && (state == State::Ready || state.is_in_use())
}

/// Returns the reason annotation, which the controller sets when it fails a server.
pub fn get_failure_reason(server: &Server) -> Option<&str> {
    server.meta.annotation(names::REASON_ANNOTATION)
}
