//! The mutual TLS credentials that both ends of the RPC connection load from one Secret.

use dromos_k8s::ApiClient;
use dromos_server::{
    CA_CERTIFICATE_ENTRY, Identity, SecretData, TrustStore, Watched, get_entry, secrets,
};

pub struct Credentials {
    pub identity: Watched<Identity>,
    pub trust_store: Watched<TrustStore>,
}

impl Credentials {
    /// Starts watching the Secret in `namespace`.
    pub fn watch(client: &ApiClient, namespace: &str) -> Self {
        let parse_trust_store =
            |data: &SecretData| TrustStore::from_pem(get_entry(data, CA_CERTIFICATE_ENTRY)?);
        Self {
            identity: Watched::from_secret(
                client.kube_client(),
                namespace,
                secrets::CHANNEL,
                Identity::from_entries,
            ),
            trust_store: Watched::from_secret(
                client.kube_client(),
                namespace,
                secrets::CHANNEL,
                parse_trust_store,
            ),
        }
    }
}
