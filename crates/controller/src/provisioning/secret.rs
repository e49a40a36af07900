//! Reads and writes Secrets, and distinguishes the entries that the controller manages from the
//! user's.
//!
//! A label would survive a user's `kubectl apply` of their own certificate. So each write records
//! the digest of every entry that it sets, and an entry is managed only while its digest matches.

use base64::prelude::{BASE64_STANDARD, Engine};
use dromos_api::patch::{MapPatch, MetadataPatch};
use dromos_api::{Kind, Map};
use dromos_core::model::{Key, Meta};
use dromos_k8s::{ApiClient, ApiError, ignore_not_found};
use dromos_server::{CERTIFICATE_ENTRY, PRIVATE_KEY_ENTRY, SecretData};
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

/// A JSON object with the SHA-256 digest of each managed entry.
const DIGESTS_ANNOTATION: &str = "dromos/written";
/// A user sets this, to any value, to have the certificate replaced immediately.
const RENEW_ANNOTATION: &str = "dromos/renew";

/// A Secret as it was read. It may not exist.
pub struct SecretSnapshot {
    pub key: Key,
    /// `None` if the Secret does not exist.
    pub meta: Option<Meta>,
    pub entries: SecretData,
    /// The `ownerReferences` to set if a write creates the Secret.
    pub owner_references: Option<Vec<OwnerReference>>,
}

/// The fields that are read from a Secret.
#[derive(Deserialize)]
pub struct StoredSecret {
    metadata: Meta,
    #[serde(default)]
    data: Map<ByteString>,
}

#[derive(Serialize)]
struct SecretPatch {
    metadata: MetadataPatch,
    data: MapPatch<ByteString>,
}

impl From<StoredSecret> for SecretSnapshot {
    fn from(stored: StoredSecret) -> Self {
        Self {
            key: stored.metadata.key.clone(),
            meta: Some(stored.metadata),
            entries: to_secret_data(stored.data),
            owner_references: None,
        }
    }
}

impl SecretSnapshot {
    pub async fn read(client: &ApiClient, key: Key) -> Result<Self, ApiError> {
        let response = client
            .get_with_kind::<StoredSecret>(Kind::SECRET, &key)
            .await;
        match ignore_not_found(response)? {
            Some(stored) => Ok(stored.into()),
            None => Ok(Self {
                key,
                meta: None,
                entries: SecretData::new(),
                owner_references: None,
            }),
        }
    }

    pub fn exists(&self) -> bool {
        self.meta.is_some()
    }

    pub fn is_renewal_requested(&self) -> bool {
        self.annotation(RENEW_ANNOTATION).is_some()
    }

    /// Whether the controller wrote every entry. Also true if the Secret does not exist.
    pub fn is_fully_managed(&self) -> bool {
        self.get_managed_entries().len() == self.entries.len()
    }

    /// Replaces the managed entries with `desired_entries`, if they differ. Fails if the Secret was
    /// modified after it was read.
    pub async fn write_entries(
        &self,
        client: &ApiClient,
        desired_entries: &SecretData,
    ) -> Result<(), ApiError> {
        if self.exists() && self.get_managed_entries() == *desired_entries {
            return Ok(());
        }
        self.create_or_patch(client, desired_entries, MetadataPatch::default())
            .await
    }

    /// Like [`SecretSnapshot::write_entries`], for a new certificate. It always writes, and removes
    /// the annotation that requests a renewal.
    pub async fn write_renewed_entries(
        &self,
        client: &ApiClient,
        desired_entries: &SecretData,
    ) -> Result<(), ApiError> {
        let mut metadata_patch = MetadataPatch::default();
        if self.is_renewal_requested() {
            metadata_patch
                .annotations
                .insert(RENEW_ANNOTATION.into(), None);
        }
        self.create_or_patch(client, desired_entries, metadata_patch)
            .await
    }

    /// `metadata_patch` applies only to an existing Secret.
    async fn create_or_patch(
        &self,
        client: &ApiClient,
        desired_entries: &SecretData,
        mut metadata_patch: MetadataPatch,
    ) -> Result<(), ApiError> {
        if let Some(meta) = &self.meta {
            metadata_patch.resource_version = Some(meta.resource_version.to_string());
            let patch = self.build_patch(desired_entries, metadata_patch);
            client
                .merge_patch::<IgnoredAny>(Kind::SECRET, &self.key, &patch)
                .await?;
        } else {
            let secret = self.build_secret(desired_entries);
            client
                .create::<IgnoredAny, _>(&self.key.namespace, &secret)
                .await?;
        }
        tracing::info!(secret = %self.key, "wrote a Secret");
        Ok(())
    }

    fn build_patch(
        &self,
        desired_entries: &SecretData,
        mut metadata: MetadataPatch,
    ) -> SecretPatch {
        metadata.set_annotation(DIGESTS_ANNOTATION, format_digests(desired_entries));
        let mut data = MapPatch::new();
        for name in self.get_managed_entries().into_keys() {
            data.insert(name, None);
        }
        for (name, value) in desired_entries {
            data.insert(name.clone(), Some(ByteString(value.clone())));
        }
        SecretPatch { metadata, data }
    }

    fn build_secret(&self, entries: &SecretData) -> Secret {
        let is_tls_secret =
            entries.contains_key(CERTIFICATE_ENTRY) && entries.contains_key(PRIVATE_KEY_ENTRY);
        let data = entries
            .iter()
            .map(|(name, value)| (name.clone(), ByteString(value.clone())))
            .collect();
        Secret {
            metadata: ObjectMeta {
                name: Some(self.key.name.to_string()),
                annotations: Some([(DIGESTS_ANNOTATION.into(), format_digests(entries))].into()),
                owner_references: self.owner_references.clone(),
                ..ObjectMeta::default()
            },
            type_: is_tls_secret.then(|| "kubernetes.io/tls".into()),
            data: Some(data),
            ..Secret::default()
        }
    }

    /// Returns the entries whose values match their recorded digests.
    fn get_managed_entries(&self) -> SecretData {
        let annotation = self.annotation(DIGESTS_ANNOTATION).unwrap_or_default();
        let digests: Map = serde_json::from_str(annotation).unwrap_or_default();
        let mut entries = self.entries.clone();
        entries.retain(|name, value| digests.get(name) == Some(&compute_digest(value)));
        entries
    }

    fn annotation(&self, key: &str) -> Option<&str> {
        self.meta.as_ref()?.annotation(key)
    }
}

pub fn to_secret_data(data: Map<ByteString>) -> SecretData {
    data.into_iter()
        .map(|(name, value)| (name, value.0))
        .collect()
}

/// Returns the value of `DIGESTS_ANNOTATION` for `entries`.
fn format_digests(entries: &SecretData) -> String {
    let digests: Map = entries
        .iter()
        .map(|(name, value)| (name.clone(), compute_digest(value)))
        .collect();
    serde_json::to_string(&digests).expect("a map of strings serializes")
}

fn compute_digest(value: &[u8]) -> String {
    BASE64_STANDARD.encode(ring::digest::digest(&ring::digest::SHA256, value))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn patch_removes_only_managed_entries() {
        let managed_entries = SecretData::from([("managed".into(), b"a".to_vec())]);
        let stored: StoredSecret = serde_json::from_value(json!({
            "metadata": {
                "resourceVersion": "1",
                "annotations": {DIGESTS_ANNOTATION: format_digests(&managed_entries)},
            },
            "data": {"managed": "YQ==", "user": "YQ=="},
        }))
        .unwrap();
        let secret = SecretSnapshot::from(stored);
        assert!(!secret.is_fully_managed());

        let desired_entries = SecretData::from([("new".into(), b"b".to_vec())]);
        let patch = json!(secret.build_patch(&desired_entries, MetadataPatch::default()));
        assert_eq!(patch["data"], json!({"managed": null, "new": "Yg=="}));
    }
}
