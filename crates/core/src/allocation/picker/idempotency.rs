//! Finds the existing allocation under a retry key, and reports keys that have two.

use std::sync::Arc;

use super::state::Picker;
use crate::allocation::effect::Effect;
use crate::allocation::ids::ServerId;
use crate::allocation::retry_keys::KeyDigest;

/// An allocation under a retry key. The earliest sorts first, in the same order on every replica.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct KeyedAllocation {
    unix_second: i64,
    server_name: Arc<str>,
    server_id: ServerId,
}

impl Picker {
    /// Returns the server that is allocated under `key_digest`, or the earlier of two.
    pub(super) fn find_existing_allocation(&self, key_digest: KeyDigest) -> Option<ServerId> {
        let earliest = self.iterate_allocations(key_digest).min()?;
        Some(earliest.server_id)
    }

    /// Emits a warning if both `server_id` and another server are allocated under `key_digest`.
    ///
    /// That requires a write that was delayed across a failover. Both servers stay allocated,
    /// since either may already have players.
    pub(super) fn report_duplicate_allocation(
        &mut self,
        key_digest: KeyDigest,
        server_id: ServerId,
    ) {
        let server = &self.servers[server_id].stored;
        let has_multiple_servers = self.key_index.find_servers(key_digest).nth(1).is_some();
        if !has_multiple_servers || key_digest.find_allocation_time(server, self.now).is_none() {
            return;
        }
        let Some(duplicate) = self
            .iterate_allocations(key_digest)
            .find(|allocation| allocation.server_id != server_id)
        else {
            return;
        };
        self.effects.push(Effect::Warning {
            server: server.clone(),
            reason: "DuplicateGrant",
            message: format!(
                "This server and {} were allocated under the same retry key",
                duplicate.server_name
            ),
        });
    }

    fn iterate_allocations(&self, key_digest: KeyDigest) -> impl Iterator<Item = KeyedAllocation> {
        let server_ids = self.key_index.find_servers(key_digest);
        server_ids.filter_map(move |server_id| {
            let server = &self.servers[server_id].stored;
            Some(KeyedAllocation {
                unix_second: key_digest.find_allocation_time(server, self.now)?,
                server_name: server.meta.key.name.clone(),
                server_id,
            })
        })
    }
}
