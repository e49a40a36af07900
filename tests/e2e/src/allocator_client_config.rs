//! The endpoint and certificate files with which Dromos's SDKs connect to the allocator service.

use dromos_sdk::allocator::{Options, Pem, Tls};
use tempfile::TempDir;

use crate::{Cluster, TEST_TIMEOUT};

const CERTIFICATE_FILES: [&str; 3] = ["tls-ca.crt", "tls.crt", "tls.key"];

pub struct AllocatorClientConfig {
    /// The Service's address and port.
    pub endpoint: String,
    /// Contains `tls-ca.crt`, and the default client's `tls.crt` and `tls.key`.
    pub certificate_directory: TempDir,
}

impl AllocatorClientConfig {
    pub fn tls(&self) -> Tls {
        let [ca, certificate, key] =
            CERTIFICATE_FILES.map(|name| self.certificate_directory.path().join(name));
        Tls::mutual(Pem::File(ca), Pem::File(certificate), Pem::File(key))
    }

    pub fn options(&self) -> Options {
        Options {
            timeout: TEST_TIMEOUT,
            ..Options::new(&self.endpoint, self.tls())
        }
    }
}

impl Cluster {
    pub async fn create_allocator_client_config(&self) -> AllocatorClientConfig {
        let service = self.get_allocator_service().await;
        let certificate_directory = TempDir::new().expect("cannot create a temporary directory");
        let pems = [service.ca_certificate, service.certificate, service.key];
        for (name, pem) in CERTIFICATE_FILES.into_iter().zip(pems) {
            std::fs::write(certificate_directory.path().join(name), pem)
                .expect("cannot write a PEM file");
        }
        AllocatorClientConfig {
            endpoint: service.address.to_string(),
            certificate_directory,
        }
    }
}
