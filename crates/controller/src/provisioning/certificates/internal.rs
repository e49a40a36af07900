//! Reconciles the certificates that only the cluster's own components verify: those of the webhooks
//! and of the allocation RPC. They rotate together with their CA.

use std::time::{Duration, SystemTime};

use dromos_k8s::ApiClient;
use dromos_server::{CA_CERTIFICATE_ENTRY, KeyUsage, secrets};

use super::rotation::{DesiredCertificate, RotationStep, plan_rotation_step};
use super::system_namespace::SystemNamespace;
use crate::provisioning::config::Config;
use crate::provisioning::error::Error;
use crate::provisioning::secret::SecretSnapshot;

/// The time for every API server and every Dromos Pod to observe one step of a rotation before the
/// next is written.
const PROPAGATION_DELAY: Duration = Duration::from_secs(5);

pub const CHANNEL_CERTIFICATE: DesiredCertificate = DesiredCertificate::Issued {
    host: secrets::CHANNEL_HOST,
    usages: &[KeyUsage::Server, KeyUsage::Client],
};

/// Returns the DNS name at which the API server calls the webhooks.
pub fn format_webhook_host(system_namespace: &str) -> String {
    format!("agones-controller-service.{system_namespace}.svc")
}

/// Publishes the trusted CAs in each `caBundle`, and then executes the next rotation step.
pub async fn reconcile_webhook_certificate(
    namespace: &SystemNamespace,
    config: &Config,
) -> Result<(), Error> {
    let secret = namespace.read_secret(secrets::WEBHOOK).await?;
    if let Some(ca_bundle) = secret.entries.get(CA_CERTIFICATE_ENTRY) {
        for registration in &config.ca_bundles {
            registration
                .set_ca_bundle(&namespace.client, ca_bundle)
                .await?;
        }
    }
    let host = format_webhook_host(&namespace.name);
    let desired = match &config.webhook_source {
        None => DesiredCertificate::Issued {
            host: &host,
            usages: &[KeyUsage::Server],
        },
        Some(secret_name) => {
            let provided = namespace.read_certificate(secret_name).await?;
            provided
                .verify_for_host(&host)
                .map_err(|cause| Error::invalid_secret(secret_name, cause))?;
            DesiredCertificate::Provided(provided)
        }
    };
    // If another tool sets the `caBundle` fields, it has already updated them.
    let propagation_delay = if config.ca_bundles.is_empty() {
        Duration::ZERO
    } else {
        PROPAGATION_DELAY
    };
    execute_rotation_step(&namespace.client, &secret, &desired, propagation_delay).await
}

pub async fn reconcile_channel_certificate(namespace: &SystemNamespace) -> Result<(), Error> {
    let secret = namespace.read_secret(secrets::CHANNEL).await?;
    execute_rotation_step(
        &namespace.client,
        &secret,
        &CHANNEL_CERTIFICATE,
        PROPAGATION_DELAY,
    )
    .await
}

/// Executes one step. Its write to `secret` triggers the reconcile that executes the next.
async fn execute_rotation_step(
    client: &ApiClient,
    secret: &SecretSnapshot,
    desired: &DesiredCertificate<'_>,
    propagation_delay: Duration,
) -> Result<(), Error> {
    let is_renewal_requested = secret.is_renewal_requested();
    let now = SystemTime::now();
    match plan_rotation_step(&secret.entries, desired, is_renewal_requested, now)? {
        RotationStep::UpToDate => {}
        RotationStep::Start(entries) => secret.write_renewed_entries(client, &entries).await?,
        RotationStep::Continue(entries) => {
            tokio::time::sleep(propagation_delay).await;
            secret.write_entries(client, &entries).await?;
        }
    }
    Ok(())
}
