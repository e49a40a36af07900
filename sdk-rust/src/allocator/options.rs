//! The options of the allocator client and of its calls.

use std::time::Duration;

use super::tls::Tls;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

/// The allocator service's address, and the settings of every call.
#[derive(Clone, Debug)]
pub struct Options {
    /// `host` or `host:port`. The port defaults to 443.
    pub endpoint: String,
    /// `None` disables TLS, for a service that has TLS turned off.
    pub tls: Option<Tls>,
    /// The timeout of a call including its retries, in addition to its [`wait`](CallOptions::wait).
    /// Default: 30 seconds.
    pub timeout: Duration,
    /// Whether to retry a failed attempt. Default: true. Agones's allocator ignores retry keys, so
    /// there a retry can allocate a second server.
    pub retry: bool,
}

impl Options {
    /// Returns the default options, with TLS.
    pub fn new(endpoint: impl Into<String>, tls: Tls) -> Self {
        Self {
            tls: Some(tls),
            ..Self::without_tls(endpoint)
        }
    }

    /// Returns the default options, without TLS.
    pub fn without_tls(endpoint: impl Into<String>) -> Self {
        Self {
            endpoint: endpoint.into(),
            tls: None,
            timeout: DEFAULT_TIMEOUT,
            retry: true,
        }
    }
}

/// Settings for one call of [`Allocator::allocate_with`](super::Allocator::allocate_with).
#[derive(Clone, Debug, Default)]
pub struct CallOptions {
    /// Requests with the same key return the same server. Default: a random key. With the id of
    /// your match, a matchmaker that restarts finds the server that was allocated for that match.
    pub retry_key: Option<String>,
    /// How long the allocator queues the request if no server is available. Default: zero.
    pub wait: Duration,
}
