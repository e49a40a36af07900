//! A client of the allocator service, which keeps copies of the certificates.

use dromos_e2e::{AllocatorService, Cluster, get_string};
use serde_json::{Value, json};

use crate::certificates::CustomCertificate;

/// The `clusterIP` of the allocator's Service, for installs that set it.
pub const ALLOCATOR_IP: &str = "10.96.0.200";

pub struct Matchmaker(pub AllocatorService);

impl Matchmaker {
    pub async fn with_default_certificates(cluster: &Cluster) -> Self {
        Self(cluster.get_allocator_service().await)
    }

    pub fn with_custom_certificates(
        server: &CustomCertificate,
        client: &CustomCertificate,
    ) -> Self {
        Self(AllocatorService {
            address: format!("{ALLOCATOR_IP}:443").parse().unwrap(),
            server_name: ALLOCATOR_IP.into(),
            ca_certificate: server.ca_certificate.clone(),
            certificate: client.certificate.clone(),
            key: client.key.clone(),
        })
    }

    /// Allocates a server that has `labels`, over a new connection, and returns its name.
    pub async fn allocate(&self, namespace: &str, labels: Value) -> Result<String, String> {
        self.allocate_with_selector(namespace, json!({"matchLabels": labels}))
            .await
    }

    pub async fn allocate_with_selector(
        &self,
        namespace: &str,
        selector: Value,
    ) -> Result<String, String> {
        let request = json!({"namespace": namespace, "gameServerSelectors": [selector]});
        match self.0.post("/gameserverallocation", &[], request).await {
            Ok(response) if response.status().is_success() => {
                Ok(get_string(response.body(), "/gameServerName").into())
            }
            Ok(response) => Err(format!("{} {}", response.status(), response.body())),
            Err(error) => Err(format!("{error:?}")),
        }
    }
}
