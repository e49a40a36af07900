//! User-supplied certificates, and waits for certificate rotation.

use dromos_e2e::{Cluster, SYSTEM_NAMESPACE, decode_secret_entry};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use serde_json::{Value, json};

use crate::common::get_system_resources;

pub const WEBHOOK_SECRET: &str = "dromos-webhook-tls";

/// A user-supplied certificate with its key and CA certificate, all in PEM.
pub struct CustomCertificate {
    pub certificate: String,
    pub key: String,
    pub ca_certificate: String,
}

impl CustomCertificate {
    /// Issues a certificate for `host`, signed by a new CA.
    pub fn new(host: &str) -> Self {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params
            .distinguished_name
            .push(DnType::CommonName, "Studio CA");
        let issuer = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
        let key = KeyPair::generate().unwrap();
        let certificate = CertificateParams::new([host.to_owned()])
            .unwrap()
            .signed_by(&key, &issuer)
            .unwrap();
        Self {
            certificate: certificate.pem(),
            key: key.serialize_pem(),
            ca_certificate: issuer.pem(),
        }
    }

    pub fn for_webhooks() -> Self {
        Self::new(&format!("agones-controller-service.{SYSTEM_NAMESPACE}.svc"))
    }

    pub fn chain(&self) -> String {
        format!("{}{}", self.certificate, self.ca_certificate)
    }

    /// Builds the Secret `name` in cert-manager's format.
    pub fn build_secret(&self, name: &str) -> Value {
        json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "type": "kubernetes.io/tls",
            "metadata": {"name": name},
            "stringData": {
                "tls.crt": self.certificate,
                "tls.key": self.key,
                "ca.crt": self.ca_certificate,
            },
        })
    }
}

/// Requests renewal of the system's Secret `name`, and waits until the old certificate is neither
/// served nor trusted.
pub async fn renew_certificate(cluster: &Cluster, name: &str) {
    let secrets = get_system_resources(cluster, "v1", "Secret");
    let old_secret = secrets
        .patch(
            name,
            json!({"metadata": {"annotations": {"dromos/renew": "now"}}}),
        )
        .await;
    let is_renewed = |secret: &Value| {
        secret["data"]["tls.key"] != old_secret["data"]["tls.key"] && is_rotation_complete(secret)
    };
    let new_secret = secrets.wait_until(name, "renewed", is_renewed).await;
    assert_eq!(
        new_secret["metadata"]["annotations"]["dromos/renew"],
        Value::Null
    );
}

pub async fn wait_for_webhook_certificate(cluster: &Cluster, custom: &CustomCertificate) {
    let is_served = |secret: &Value| {
        decode_secret_entry(secret, "tls.crt").starts_with(&custom.certificate)
            && is_rotation_complete(secret)
    };
    get_system_resources(cluster, "v1", "Secret")
        .wait_until(
            WEBHOOK_SECRET,
            "updated to the custom certificate",
            is_served,
        )
        .await;
}

fn is_rotation_complete(secret: &Value) -> bool {
    secret["data"]["next.crt"].is_null() && secret["data"]["previous-ca.crt"].is_null()
}
