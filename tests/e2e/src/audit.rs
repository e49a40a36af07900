//! Reads write requests from the API server's audit log.

use std::fs::File;
use std::io::{BufRead, BufReader};

use serde_json::Value;

use crate::{Cluster, SYSTEM_NAMESPACE, get_string};

/// One write request, whether or not it was accepted.
#[derive(Clone, Debug)]
pub struct AuditEntry {
    pub user: String,
    /// `create`, `update`, `patch`, `delete` or `deletecollection`.
    pub verb: String,
    /// The plural, such as `gameservers`.
    pub resource: String,
    pub subresource: String,
    /// Empty for a create that used `generateName`.
    pub name: String,
    pub code: u16,
    pub timestamp: jiff::Timestamp,
}

impl AuditEntry {
    /// Whether the installed system or one of its sidecars sent the request.
    pub fn is_from_system(&self) -> bool {
        self.is_from_sidecar()
            || self
                .user
                .starts_with(&format!("system:serviceaccount:{SYSTEM_NAMESPACE}:"))
    }

    pub fn is_from_sidecar(&self) -> bool {
        self.user.ends_with(":agones-sdk")
    }
}

impl Cluster {
    /// Returns the write requests of service accounts in `namespace`, oldest first, except for
    /// Leases.
    pub fn read_audit_log(&self, namespace: &str) -> Vec<AuditEntry> {
        let log = File::open(self.state_directory().join("log/audit.log"))
            .expect("cannot open the audit log, which requires `has_audit_log`");
        let lines = BufReader::new(log)
            .lines()
            .map_while(Result::ok)
            .filter(|line| line.contains(namespace));
        // The last line may be incomplete.
        let entries = lines.filter_map(|line| serde_json::from_str::<Value>(&line).ok());
        entries
            .filter(|entry| entry["objectRef"]["namespace"] == namespace)
            .map(|entry| AuditEntry {
                user: get_string(&entry, "/user/username").into(),
                verb: get_string(&entry, "/verb").into(),
                resource: get_string(&entry, "/objectRef/resource").into(),
                subresource: get_string(&entry, "/objectRef/subresource").into(),
                name: get_string(&entry, "/objectRef/name").into(),
                code: serde_json::from_value(entry["responseStatus"]["code"].clone())
                    .unwrap_or_default(),
                timestamp: get_string(&entry, "/stageTimestamp")
                    .parse()
                    .expect("invalid stageTimestamp in the audit log"),
            })
            .collect()
    }
}
