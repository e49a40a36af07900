//! Access to the certificate Secrets in the system namespace.

use std::sync::Arc;
use std::time::SystemTime;

use dromos_core::model::Key;
use dromos_k8s::{ApiClient, ApiError};
use dromos_server::Validity;

use super::bundle::{CertificateBundle, DECADE, YEAR};
use crate::provisioning::error::Error;
use crate::provisioning::secret::SecretSnapshot;

pub struct SystemNamespace {
    pub client: ApiClient,
    pub name: Arc<str>,
}

impl SystemNamespace {
    pub fn build_key(&self, object_name: &str) -> Key {
        Key::new(self.name.clone(), object_name)
    }

    pub async fn read_secret(&self, secret_name: &str) -> Result<SecretSnapshot, ApiError> {
        SecretSnapshot::read(&self.client, self.build_key(secret_name)).await
    }

    /// Reads the certificate in a Secret that the user provides.
    pub async fn read_certificate(&self, secret_name: &str) -> Result<CertificateBundle, Error> {
        let secret = self.read_secret(secret_name).await?;
        CertificateBundle::from_entries(&secret.entries)
            .map_err(|cause| Error::invalid_secret(secret_name, cause))
    }

    /// Returns the long-lived certificate in the Secret `secret_name`. It calls `issue_certificate`
    /// only if the Secret is missing or requests a renewal, because matchmakers keep copies of it.
    pub async fn get_or_create_certificate(
        &self,
        secret_name: &str,
        issue_certificate: fn(Validity) -> Result<CertificateBundle, dromos_server::Error>,
    ) -> Result<CertificateBundle, Error> {
        let secret = self.read_secret(secret_name).await?;
        let now = SystemTime::now();
        if !secret.exists() || secret.is_renewal_requested() {
            let issued = issue_certificate(Validity::starting_at(now, DECADE))?;
            secret
                .write_renewed_entries(&self.client, &issued.to_entries())
                .await?;
            return Ok(issued);
        }
        let stored = CertificateBundle::from_entries(&secret.entries)
            .map_err(|cause| Error::invalid_secret(secret_name, cause))?;
        if now + YEAR > stored.parse_certificate()?.validity.not_after {
            tracing::warn!(
                secret = secret_name,
                "the certificate expires within a year; annotate the Secret with dromos/renew to \
                 replace it"
            );
        }
        Ok(stored)
    }
}
