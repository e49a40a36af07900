//! Warns about the certificates in Agones's Secrets that Dromos would reject.

use std::fmt::Display;
use std::sync::Arc;

use dromos_api::Kind;
use dromos_core::model::{CacheEntry, Meta, RawObject};
use dromos_k8s::{ApiClient, Scope};
use dromos_server::{CERTIFICATE_ENTRY, Identity, SecretData, TrustStore, secrets};

use super::listing::list_objects;
use crate::provisioning::error::Error;
use crate::provisioning::secret::to_secret_data;
use crate::provisioning::secret_names::ALLOCATOR_CLIENT_COPY;

const SERVER_WARNING: &str = "the allocator cannot serve this certificate";
const CLIENT_WARNING: &str = "a client that presents this certificate will be rejected";

/// A Secret from a list. The hook's role allows `list` on these Secrets, but not `get`.
struct ListedSecret {
    meta: Meta,
    entries: SecretData,
}

impl CacheEntry for ListedSecret {
    fn from_raw(raw_object: RawObject) -> serde_json::Result<Self> {
        let entries = match &raw_object.data {
            Some(data) => to_secret_data(serde_json::from_str(data.get())?),
            None => SecretData::new(),
        };
        Ok(Self {
            meta: raw_object.meta,
            entries,
        })
    }

    fn meta(&self) -> &Meta {
        &self.meta
    }
}

/// Checks the allocator's serving certificate, its trust store, and the client certificates that
/// Agones's chart created.
pub async fn warn_about_rejected_certificates(
    client: &ApiClient,
    system_namespace: &str,
) -> Result<(), Error> {
    for secret in list_secrets(
        client,
        Scope::namespace(system_namespace),
        secrets::ALLOCATOR,
    )
    .await?
    {
        if let Err(error) = Identity::from_entries(&secret.entries) {
            log_warning(&secret, CERTIFICATE_ENTRY, error, SERVER_WARNING);
        }
    }
    let scope = Scope::namespace(system_namespace);
    for secret in list_secrets(client, scope, secrets::ALLOCATOR_CLIENT_CA).await? {
        for (entry, pem) in &secret.entries {
            // `TrustStore::from_entries` below logs an entry that is not PEM.
            for cause in TrustStore::list_unsupported_certificates(pem).unwrap_or_default() {
                log_warning(&secret, entry, cause, CLIENT_WARNING);
            }
        }
        let trust_store = TrustStore::from_entries(&secret.entries)?;
        check_client_certificates(client, &trust_store).await?;
    }
    Ok(())
}

async fn check_client_certificates(
    client: &ApiClient,
    trust_store: &TrustStore,
) -> Result<(), Error> {
    for secret in list_secrets(client, Scope::cluster(), ALLOCATOR_CLIENT_COPY).await? {
        if let Some(chain) = secret.entries.get(CERTIFICATE_ENTRY)
            && let Err(error) = trust_store.verify_client_pem(chain)
        {
            log_warning(&secret, CERTIFICATE_ENTRY, error, CLIENT_WARNING);
        }
    }
    Ok(())
}

async fn list_secrets(
    client: &ApiClient,
    scope: Scope,
    secret_name: &str,
) -> Result<Vec<Arc<ListedSecret>>, Error> {
    list_objects(client, Kind::SECRET, scope.with_name(secret_name)).await
}

fn log_warning(secret: &ListedSecret, entry: &str, cause: impl Display, message: &str) {
    tracing::warn!(secret = %secret.meta.key, entry, %cause, "{message}");
}
