//! Reconciles the allocator's client trust store, the generated client certificate and its copies.

use dromos_core::model::Key;
use dromos_k8s::{ApiClient, ApiError};
use dromos_server::{
    CA_CERTIFICATE_ENTRY, CertificateAuthority, KeyUsage, SecretData, Validity, secrets,
};

use super::bundle::CertificateBundle;
use super::system_namespace::SystemNamespace;
use crate::provisioning::config::AllocatorConfig;
use crate::provisioning::error::Error;
use crate::provisioning::ownership::fetch_owner_references;
use crate::provisioning::secret::SecretSnapshot;
use crate::provisioning::secret_names::{ALLOCATOR_CLIENT, ALLOCATOR_CLIENT_COPY};

/// The entry of the trust store that contains the CA of the generated client certificate.
const CLIENT_CA_ENTRY: &str = "dromos-client-ca.crt";

pub async fn reconcile_client_secrets(
    namespace: &SystemNamespace,
    config: &AllocatorConfig,
) -> Result<(), Error> {
    let client = &namespace.client;
    let mut trusted_entries = SecretData::new();
    for (entry_name, pem) in &config.client_cas {
        trusted_entries.insert(entry_name.clone(), pem.clone().into_bytes());
    }
    let mut client_entries = SecretData::new();
    if !config.client_namespaces.is_empty() {
        let bundle = namespace
            .get_or_create_certificate(ALLOCATOR_CLIENT, issue_client_certificate)
            .await?;
        client_entries = bundle.to_entries();
        // In the Secret of a multi-cluster policy, `ca.crt` would mean the server's CA.
        client_entries.remove(CA_CERTIFICATE_ENTRY);
        trusted_entries.insert(CLIENT_CA_ENTRY.into(), bundle.ca_certificate);
    }
    let trust_store = namespace.read_secret(secrets::ALLOCATOR_CLIENT_CA).await?;
    trust_store.write_entries(client, &trusted_entries).await?;

    // A failure in one namespace, such as a deleted one, must not block the other copies.
    let mut result = Ok(());
    for client_namespace in &config.client_namespaces {
        if let Err(error) = write_client_copy(client, client_namespace, &client_entries).await {
            result = Err(error.into());
        }
    }
    result
}

fn issue_client_certificate(validity: Validity) -> Result<CertificateBundle, dromos_server::Error> {
    let authority = CertificateAuthority::new("Dromos allocator client CA", validity)?;
    CertificateBundle::issue(
        &authority,
        "allocation-client",
        &[],
        &[KeyUsage::Client],
        validity,
    )
}

/// Writes `entries` to the copy in `namespace`, unless the user has modified that Secret.
async fn write_client_copy(
    client: &ApiClient,
    namespace: &str,
    entries: &SecretData,
) -> Result<(), ApiError> {
    let key = Key::new(namespace, ALLOCATOR_CLIENT_COPY);
    let mut secret = SecretSnapshot::read(client, key).await?;
    if !secret.exists() {
        secret.owner_references = fetch_owner_references(client).await?;
    }
    if secret.is_fully_managed() {
        secret.write_entries(client, entries).await?;
    }
    Ok(())
}
