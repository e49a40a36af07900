//! Retry keys and their match epoch, which are stored on a GameServer in the allocation's write.

use std::collections::{BTreeSet, HashSet};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use dromos_api::epoch::read_epoch;
use jiff::Timestamp;
use ring::digest::{SHA256, digest};

use super::ids::ServerId;
use crate::model::Server;

/// `digest.unix_second` of each recent retry key, oldest first, separated by spaces.
pub const KEYS_ANNOTATION: &str = "dromos/allocation-keys";
/// The match epoch of the latest allocation, which is the epoch that the retry keys belong to.
pub const ALLOCATION_EPOCH_ANNOTATION: &str = "dromos/allocation-epoch";

pub const MAX_KEYS_PER_SERVER: usize = 500;
const KEY_RETENTION_SECONDS: i64 = 600;

/// A hash of a retry key. Keys are stored hashed, so that they have a fixed size and the game
/// cannot read them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct KeyDigest([u8; 16]);

impl KeyDigest {
    /// Hashes `retry_key`, which is scoped to `namespace`.
    pub fn new(namespace: &str, retry_key: &str) -> Self {
        let hash = digest(&SHA256, format!("{namespace}/{retry_key}").as_bytes());
        let mut encoded = [0; 16];
        URL_SAFE_NO_PAD
            .encode_slice(&hash.as_ref()[..12], &mut encoded)
            .expect("12 bytes encode to 16 Base64 characters");
        Self(encoded)
    }

    /// Returns a seed for random choices that must be equal for all requests with this key.
    pub fn to_seed(self) -> u64 {
        u64::from_le_bytes(*self.0.first_chunk().expect("a digest has 16 bytes"))
    }

    pub(super) fn as_str(&self) -> &str {
        std::str::from_utf8(&self.0).expect("a digest is created from 16 bytes of UTF-8")
    }

    /// Returns the Unix second at which `server` was allocated under this key, if the key is still
    /// valid at `now`.
    pub(super) fn find_allocation_time(self, server: &Server, now: Timestamp) -> Option<i64> {
        iterate_valid_entries(server)
            .find(|entry| entry.digest == self && entry.is_retained(now))
            .map(|entry| entry.unix_second)
    }
}

/// One entry of [`KEYS_ANNOTATION`].
struct KeyEntry<'a> {
    digest: KeyDigest,
    unix_second: i64,
    text: &'a str,
}

impl<'a> KeyEntry<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        let (digest, unix_second) = text.split_once('.')?;
        Some(Self {
            digest: KeyDigest(digest.as_bytes().try_into().ok()?),
            unix_second: unix_second.parse().ok()?,
            text,
        })
    }

    fn is_retained(&self, now: Timestamp) -> bool {
        now.as_second().saturating_sub(self.unix_second) <= KEY_RETENTION_SECONDS
    }
}

/// Returns the epoch that an allocation of `base` belongs to.
///
/// The sidecar increments the epoch when its server returns to Ready. If another writer made the
/// server Ready, the previous allocation's epoch is still current, and this allocation increments
/// it.
pub fn compute_next_epoch(base: &Server) -> u64 {
    let epoch = read_epoch(&base.meta.annotations);
    if !base.status.state.is_in_use() && read_allocation_epoch(base) == Some(epoch) {
        return epoch.wrapping_add(1);
    }
    epoch
}

/// Returns the value of [`KEYS_ANNOTATION`] for a write that adds `new_digests` on top of `base`.
/// `base` is `None` if its keys have expired. The result may be empty.
pub fn format_keys_annotation(
    base: Option<&Server>,
    new_digests: &[KeyDigest],
    now: Timestamp,
) -> String {
    let new_entries: Vec<String> = new_digests
        .iter()
        .map(|digest| format!("{}.{}", digest.as_str(), now.as_second()))
        .collect();
    let mut entries = Vec::new();
    if let Some(base) = base {
        let retained_entries = iterate_valid_entries(base).filter(|entry| entry.is_retained(now));
        entries.extend(retained_entries.map(|entry| entry.text));
    }
    entries.extend(new_entries.iter().map(String::as_str));
    let evicted_count = entries.len().saturating_sub(MAX_KEYS_PER_SERVER);
    entries[evicted_count..].join(" ")
}

/// Maps each retry key to the servers that store it.
#[derive(Default)]
pub struct KeyIndex {
    entries: BTreeSet<(KeyDigest, ServerId)>,
    /// Servers that were observed not in use while they had their current keys. Those keys have
    /// expired, even if the epoch is unchanged.
    servers_with_expired_keys: HashSet<ServerId>,
}

impl KeyIndex {
    /// Records that the server changed from `old` to `new`. Returns the keys that it gained.
    pub fn update(
        &mut self,
        server_id: ServerId,
        old: Option<&Server>,
        new: Option<&Server>,
    ) -> Vec<KeyDigest> {
        let was_expired = self.servers_with_expired_keys.remove(&server_id);
        let is_expired = match (old, new) {
            (Some(old), Some(new)) => {
                (was_expired || !old.status.state.is_in_use()) && have_same_keys(old, new)
            }
            _ => false,
        };
        if is_expired {
            self.servers_with_expired_keys.insert(server_id);
        }
        let old = if was_expired { None } else { old };
        let new = if is_expired { None } else { new };
        if old.and_then(get_valid_keys) == new.and_then(get_valid_keys) {
            return Vec::new();
        }

        let old_digests = old.map_or_default(collect_digests);
        let new_digests = new.map_or_default(collect_digests);
        for &digest in old_digests.difference(&new_digests) {
            self.entries.remove(&(digest, server_id));
        }
        let added_digests: Vec<_> = new_digests.difference(&old_digests).copied().collect();
        for &digest in &added_digests {
            self.entries.insert((digest, server_id));
        }
        added_digests
    }

    pub fn find_servers(&self, digest: KeyDigest) -> impl Iterator<Item = ServerId> {
        self.entries
            .range((digest, 0)..=(digest, ServerId::MAX))
            .map(|(_, server_id)| *server_id)
    }

    pub fn has_expired_keys(&self, server_id: ServerId) -> bool {
        self.servers_with_expired_keys.contains(&server_id)
    }
}

fn read_allocation_epoch(server: &Server) -> Option<u64> {
    let annotation = server.meta.annotation(ALLOCATION_EPOCH_ANNOTATION)?;
    annotation.parse().ok()
}

/// Whether both versions have the keys of the same allocation. The epoch is compared too, because
/// a key that is reused within one second has an identical entry.
fn have_same_keys(old: &Server, new: &Server) -> bool {
    let is_unchanged = |name| old.meta.annotation(name) == new.meta.annotation(name);
    old.meta.annotation(KEYS_ANNOTATION).is_some()
        && is_unchanged(KEYS_ANNOTATION)
        && is_unchanged(ALLOCATION_EPOCH_ANNOTATION)
}

/// Returns [`KEYS_ANNOTATION`] if `server` is in use and in the keys' epoch. A server that has
/// returned to Ready no longer belongs to the keys' callers.
fn get_valid_keys(server: &Server) -> Option<&str> {
    let keys = server.meta.annotation(KEYS_ANNOTATION)?;
    let is_same_epoch = read_allocation_epoch(server)
        .is_none_or(|epoch| epoch == read_epoch(&server.meta.annotations));
    let is_valid = is_same_epoch && server.status.state.is_in_use() && !server.meta.is_deleting;
    is_valid.then_some(keys)
}

fn iterate_valid_entries(server: &Server) -> impl Iterator<Item = KeyEntry<'_>> {
    get_valid_keys(server)
        .unwrap_or_default()
        .split_ascii_whitespace()
        .filter_map(KeyEntry::parse)
}

fn collect_digests(server: &Server) -> BTreeSet<KeyDigest> {
    iterate_valid_entries(server)
        .map(|entry| entry.digest)
        .collect()
}
