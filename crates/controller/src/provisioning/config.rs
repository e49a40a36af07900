//! The chart values that configure provisioning.

use dromos_api::Map;
use serde::Deserialize;

use super::registration::Registration;

/// The JSON in `DROMOS_PROVISIONING`.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Config {
    /// The Secret with a user-provided webhook certificate. If `None`, the controller issues one.
    pub(crate) webhook_source: Option<String>,
    /// The objects whose `caBundle` the controller sets.
    pub(crate) ca_bundles: Vec<Registration>,
    /// `None` if the controller does not manage the allocator's Secrets.
    pub(crate) allocator: Option<AllocatorConfig>,
    /// Whether the leader restores deleted admission objects, as part of the deletion guard.
    #[serde(default)]
    pub(crate) restore_admission: bool,
    /// The controller's service account, if the controller creates the RoleBindings that let it
    /// read the Secrets of multi-cluster policies.
    pub(crate) secret_reader: Option<String>,
    /// Whether to create the sidecars' ServiceAccount in each game namespace.
    pub(crate) sdk_accounts: bool,
    /// Whether to create the sidecars' RoleBinding in each game namespace.
    pub(crate) sdk_bindings: bool,
    /// The annotations of the sidecars' ServiceAccount, by namespace.
    pub(crate) sdk_annotations: Map<Map>,
}

impl Config {
    pub fn parse(json: &str) -> serde_json::Result<Self> {
        serde_json::from_str(json)
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct AllocatorConfig {
    pub certificate: CertificateSource,
    /// The PEM to add to `allocator-client-ca`, by entry name.
    pub client_cas: Map,
    /// The namespaces that get a copy of the generated client certificate.
    pub client_namespaces: Vec<String>,
}

/// The source of the allocator's serving certificate.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub enum CertificateSource {
    /// The controller issues it, for the names and addresses of `service` and for `names`.
    Issued { service: String, names: Vec<String> },
    /// The controller copies it from the Secret with this name.
    CopyOf(String),
    /// The user writes `allocator-tls`.
    External,
}
