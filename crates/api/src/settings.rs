//! The settings of an install. The chart renders them as JSON into every role's `DROMOS_SETTINGS`.

use std::num::NonZeroUsize;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::{DEFAULT_CAPACITY, Map, names};

const KUBERNETES_NAMESPACES: [&str; 3] = ["kube-system", "kube-public", "kube-node-lease"];

/// The settings that all roles share.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Settings {
    /// Where Dromos itself runs.
    pub system_namespace: String,
    /// Where game servers may run. Empty means anywhere but in a system namespace.
    pub namespaces: Vec<String>,
    /// Host ports by range name, `default` among them.
    pub port_ranges: Map<PortRange>,
    /// The ports of sidecars whose Pods use the host's network.
    pub sidecar_port_range: PortRange,
    /// The maximum capacity of a list.
    pub list_max_items: i64,
    /// Lets a Pod template hold fields that this version does not know.
    pub pod_preserve_unknown_fields: bool,
    /// Passed unchanged to sidecars.
    pub feature_gates: String,
    /// Settings of the sidecar's container.
    pub sidecar: SidecarSettings,
    /// Settings of Wasm allocation plugins.
    pub plugins: PluginSettings,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            system_namespace: "agones-system".into(),
            namespaces: Vec::new(),
            port_ranges: [(
                names::DEFAULT_PORT_RANGE.into(),
                PortRange {
                    min: 7000,
                    max: 8000,
                },
            )]
            .into(),
            sidecar_port_range: PortRange {
                min: 21000,
                max: 23999,
            },
            list_max_items: DEFAULT_CAPACITY,
            pod_preserve_unknown_fields: false,
            feature_gates: String::new(),
            sidecar: SidecarSettings::default(),
            plugins: PluginSettings::default(),
        }
    }
}

/// Why game servers may not run in a namespace.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NamespaceError {
    /// It is Dromos's or Kubernetes's own namespace.
    #[error("{0} is a system namespace, and game servers do not run in those")]
    System(String),
    /// The install is confined to other namespaces.
    #[error("{namespace} is not in the install's gameservers.namespaces ({allowed})")]
    NotListed {
        /// The namespace.
        namespace: String,
        /// The allowed namespaces, separated by commas.
        allowed: String,
    },
}

impl Settings {
    /// Checks that game servers may run in `namespace`.
    pub fn check_namespace(&self, namespace: &str) -> Result<(), NamespaceError> {
        if namespace == self.system_namespace || KUBERNETES_NAMESPACES.contains(&namespace) {
            return Err(NamespaceError::System(namespace.into()));
        }
        let is_listed = self.namespaces.iter().any(|listed| listed == namespace);
        if !self.namespaces.is_empty() && !is_listed {
            return Err(NamespaceError::NotListed {
                namespace: namespace.into(),
                allowed: self.namespaces.join(", "),
            });
        }
        Ok(())
    }
}

/// Host ports from `min` to `max`, both included. Written `[min, max]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "[u16; 2]")]
pub struct PortRange {
    /// The first port.
    pub min: u16,
    /// The last port.
    pub max: u16,
}

impl PortRange {
    /// Returns the number of ports.
    pub fn size(self) -> usize {
        usize::from(self.max - self.min) + 1
    }
}

/// The bounds of a port range are 0 or reversed.
#[derive(Debug, thiserror::Error)]
#[error("[{min}, {max}] is not a port range: it needs 1 <= min <= max")]
pub struct PortRangeError {
    min: u16,
    max: u16,
}

impl TryFrom<[u16; 2]> for PortRange {
    type Error = PortRangeError;

    fn try_from([min, max]: [u16; 2]) -> Result<Self, PortRangeError> {
        if min == 0 || min > max {
            return Err(PortRangeError { min, max });
        }
        Ok(Self { min, max })
    }
}

/// Settings of the sidecar's container.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct SidecarSettings {
    /// The container's image.
    pub image: String,
    /// Whether `imagePullPolicy` is Always.
    pub always_pull: bool,
    /// The container's `resources`, as in a Pod.
    pub resources: Value,
    /// The container's `securityContext`, as in a Pod.
    pub security_context: Value,
    /// The ServiceAccount of a Pod whose template names none.
    pub service_account: String,
    /// A duration such as `500ms`.
    pub request_rate_limit: String,
}

impl Default for SidecarSettings {
    fn default() -> Self {
        Self {
            image: format!("dromos-sdk:{}", names::VERSION),
            always_pull: false,
            resources: json!({"requests": {"cpu": "30m"}}),
            security_context: json!({
                "runAsUser": 1000,
                "runAsNonRoot": true,
                "allowPrivilegeEscalation": false,
                "readOnlyRootFilesystem": true,
                "capabilities": {"drop": ["ALL"]},
                "seccompProfile": {"type": "RuntimeDefault"},
            }),
            service_account: "agones-sdk".into(),
            request_rate_limit: "500ms".into(),
        }
    }
}

/// Settings of Wasm allocation plugins.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct PluginSettings {
    /// The number of compiled modules that are cached.
    pub cache_size: NonZeroUsize,
    /// URL prefixes that modules may come from, besides a Service in the request's namespace.
    pub allowed_urls: Vec<String>,
}

impl Default for PluginSettings {
    fn default() -> Self {
        Self {
            cache_size: const { NonZeroUsize::new(10).unwrap() },
            allowed_urls: Vec::new(),
        }
    }
}
