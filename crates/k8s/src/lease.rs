//! Leader election on a Lease. Leadership avoids duplicate work. Safety depends on conditional
//! writes, and never on there being one leader.

use std::time::Duration;

use dromos_api::patch::{Patch, Patchable};
use dromos_api::{HasKind, Kind, ObjectMeta, null_as_default};
use dromos_core::backoff::compute_backoff_delay;
use dromos_core::model::{Key, Object};
use jiff::Timestamp;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep, sleep_until, timeout, timeout_at};

use crate::cache::Cache;
use crate::client::ApiClient;
use crate::error::ApiError;
use crate::scope::Scope;

/// The name of the controller's Lease, in the system namespace.
pub const LEASE_NAME: &str = "agones-controller-lock";
const LEASE_DURATION: Duration = Duration::from_secs(12);
/// Bounds the `leaseDurationSeconds` that another holder wrote.
const MAX_LEASE_DURATION: Duration = Duration::from_secs(60);
const RENEW_INTERVAL: Duration = Duration::from_secs(2);
/// The leader steps down this long after its last successful renewal started, just before the Lease
/// expires. It is long, so that a slow API server does not cause a failover.
const RENEW_TIMEOUT: Duration = Duration::from_secs(11);

/// A cached Lease.
pub type Lease = Object<LeaseSpec, IgnoredAny>;

/// The fields of a Lease's `spec` that leader election reads.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct LeaseSpec {
    /// The name of the leader's Pod. It is empty after a release.
    #[serde(deserialize_with = "null_as_default")]
    pub holder_identity: String,
    /// How long after its last change the Lease expires.
    pub lease_duration_seconds: u64,
    /// How many times the holder has changed.
    pub lease_transitions: u32,
}

/// Changes to a Lease's `spec`. `None` leaves a field unchanged.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct LeaseSpecPatch {
    holder_identity: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    lease_duration_seconds: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    renew_time: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    acquire_time: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    lease_transitions: Option<u32>,
}

#[derive(Serialize)]
struct NewLease {
    metadata: ObjectMeta,
    spec: LeaseSpecPatch,
}

impl HasKind for LeaseSpec {
    const KIND: Kind = Kind::LEASE;
}

impl Patchable for LeaseSpec {
    type Patch = Patch<LeaseSpecPatch>;
}

/// Returns a cache of the Lease [`LEASE_NAME`] in `namespace`.
pub async fn watch_lease(client: &ApiClient, namespace: &str) -> Cache<Lease> {
    Cache::start(client, Scope::namespace(namespace).with_name(LEASE_NAME)).await
}

/// One replica's part in the election.
pub(crate) struct Candidate {
    pub leases: Cache<Lease>,
    pub key: Key,
    pub identity: String,
}

impl Candidate {
    /// Waits until the Lease is acquired, and returns the time at which that write started.
    pub async fn acquire(&self) -> Instant {
        let mut changes = self.leases.subscribe();
        let mut failure_count = 0;
        // Expiry is measured on the local clock, from the last observed change of the Lease.
        let mut observed_version = 0;
        let mut observed_at = Instant::now();
        loop {
            while changes.try_recv().is_ok() {}
            let lease = self.leases.get(&self.key);
            if let Some(lease) = &lease
                && self.has_other_holder(lease)
            {
                if observed_version != lease.meta.resource_version {
                    observed_version = lease.meta.resource_version;
                    observed_at = Instant::now();
                }
                let duration = Duration::from_secs(lease.spec.lease_duration_seconds);
                let expires_at = observed_at + duration.min(MAX_LEASE_DURATION);
                let has_changed = timeout_at(expires_at, changes.recv()).await.is_ok();
                if has_changed {
                    continue;
                }
            }
            let started_at = Instant::now();
            match timeout(RENEW_TIMEOUT, self.write_claim(lease.as_deref())).await {
                Ok(Ok(())) => return started_at,
                result => tracing::info!(?result, "the Lease was not acquired"),
            }
            failure_count += 1;
            sleep(compute_backoff_delay(failure_count, RENEW_INTERVAL)).await;
        }
    }

    /// Renews the Lease, and returns when another replica holds it or it is about to expire.
    pub async fn renew_until_lost(&self, mut renewed_at: Instant) {
        loop {
            sleep_until(renewed_at + RENEW_INTERVAL).await;
            match timeout_at(renewed_at + RENEW_TIMEOUT, self.renew()).await {
                Ok(Some(started_at)) => renewed_at = started_at,
                Ok(None) | Err(_) => return,
            }
        }
    }

    /// Clears the holder, so that a standby need not wait for the expiry.
    pub async fn release(&self) {
        let result = timeout(RENEW_INTERVAL, self.clear_holder()).await;
        if !matches!(result, Ok(Ok(()))) {
            tracing::warn!(?result, "the Lease was not released, and will expire");
        }
    }

    async fn clear_holder(&self) -> Result<(), ApiError> {
        // A cancelled renewal may have been stored, so the cached version may be stale.
        while let Some(lease) = self.leases.fetch(&self.key).await? {
            if lease.spec.holder_identity != self.identity {
                break;
            }
            let patch = Patch::from_spec(LeaseSpecPatch::default());
            match self.leases.patch(&lease.meta, patch).await {
                Ok(_) => break,
                Err(error) if error.is_conflict() => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    fn has_other_holder(&self, lease: &Lease) -> bool {
        !lease.spec.holder_identity.is_empty() && lease.spec.holder_identity != self.identity
    }

    /// Retries until a renewal is stored, and returns the time at which that write started.
    /// Returns `None` if another replica holds the Lease.
    async fn renew(&self) -> Option<Instant> {
        let mut lease = self.leases.get(&self.key);
        loop {
            if lease
                .as_deref()
                .is_some_and(|lease| self.has_other_holder(lease))
            {
                return None;
            }
            let started_at = Instant::now();
            match self.write_claim(lease.as_deref()).await {
                Ok(()) => return Some(started_at),
                Err(error) => tracing::warn!(%error, "the Lease was not renewed"),
            }
            sleep(compute_backoff_delay(2, RENEW_INTERVAL)).await;
            if let Ok(latest_lease) = self.leases.fetch(&self.key).await {
                lease = latest_lease;
            }
        }
    }

    /// Stores this replica as the holder, conditional on the `observed` Lease or on its absence.
    async fn write_claim(&self, observed: Option<&Lease>) -> Result<(), ApiError> {
        let now = format!("{:.6}", Timestamp::now());
        let mut spec = LeaseSpecPatch {
            holder_identity: self.identity.clone(),
            lease_duration_seconds: Some(LEASE_DURATION.as_secs()),
            renew_time: Some(now.clone()),
            ..LeaseSpecPatch::default()
        };
        let Some(lease) = observed else {
            let metadata = ObjectMeta {
                name: Some(self.key.name.to_string()),
                ..ObjectMeta::default()
            };
            self.leases
                .create(&self.key.namespace, &NewLease { metadata, spec })
                .await?;
            return Ok(());
        };
        if lease.spec.holder_identity != self.identity {
            spec.acquire_time = Some(now);
            spec.lease_transitions = Some(lease.spec.lease_transitions + 1);
        }
        self.leases
            .patch(&lease.meta, Patch::from_spec(spec))
            .await?;
        Ok(())
    }
}
