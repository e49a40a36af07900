//! Recovers from a restore of etcd. A LIST returns the latest version, even if its
//! `resourceVersion` is lower than the stored one.

use dromos_api::epoch::read_epoch;
use jiff::Timestamp;

use super::WriteBuffer;
use crate::gameserver::GameServer;
use crate::writes::mutation::Mutation;
use crate::writes::state::StateChange;

impl WriteBuffer {
    /// Takes `server` from a LIST that was sent while the stored version was `version_at_request`.
    pub fn observe_listed(&mut self, server: GameServer, version_at_request: &str, now: Timestamp) {
        // If a write came in between, a lower version only means that the LIST preceded it.
        let is_rollback = self.stored().metadata.resource_version == version_at_request
            && self.stored().is_newer_than(&server);
        if !is_rollback {
            self.observe(server, now);
            return;
        }

        let has_lost_writes =
            self.read_committed_sequence(&server) < self.read_committed_sequence(self.stored());
        let live_allocation_id = self.view.allocation_id().map(String::from);
        let epoch = read_epoch(&self.view.metadata.annotations);
        self.replace_stored(server, now);
        if self.is_deleted {
            return;
        }
        if has_lost_writes {
            let description =
                "stored writes were dropped: the API server went back to an earlier version";
            self.report_drop(0, description.into());
        }
        if let Some(id) = live_allocation_id
            && self.view.allocation_id().is_none()
        {
            let mutation = Mutation::State(StateChange::Reallocate { id, epoch });
            if let Err(error) = self.accept(mutation.clone(), now) {
                self.report_drop(0, format!("{mutation} was dropped: {error}"));
            }
        }
    }
}
