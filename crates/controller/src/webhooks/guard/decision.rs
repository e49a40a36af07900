//! The result of a deletion check, and the messages of its rejections.

use dromos_core::model::Meta;

const MAX_NAMED_SERVER_COUNT: usize = 5;

pub enum Decision {
    Allow,
    Reject { cause: String },
}

impl Decision {
    /// Rejects the deletion unless `live_servers`, which are Allocated or Reserved, is empty.
    pub fn from_live_servers(live_servers: &[Meta]) -> Self {
        if live_servers.is_empty() {
            return Self::Allow;
        }
        let cause = format!(
            "matches are live on Allocated or Reserved game servers ({}). Wait for them to end",
            format_server_keys(live_servers),
        );
        Self::Reject { cause }
    }

    /// Rejects the deletion unless `servers`, which depend on the controller, is empty.
    pub fn from_dependent_servers(servers: &[Meta]) -> Self {
        if servers.is_empty() {
            return Self::Allow;
        }
        let cause = format!(
            "game servers exist ({}), and only the controller removes their Pods and finalizers. \
             Delete them first, or run `dromos uninstall`",
            format_server_keys(servers),
        );
        Self::Reject { cause }
    }
}

/// Returns a list such as `games/a, games/b and 3 more`.
fn format_server_keys(servers: &[Meta]) -> String {
    let mut keys: Vec<_> = servers
        .iter()
        .map(|server| server.key.to_string())
        .collect();
    keys.sort();
    keys.dedup();
    let omitted_count = keys.len().saturating_sub(MAX_NAMED_SERVER_COUNT);
    keys.truncate(MAX_NAMED_SERVER_COUNT);
    match omitted_count {
        0 => keys.join(", "),
        _ => format!("{} and {omitted_count} more", keys.join(", ")),
    }
}
