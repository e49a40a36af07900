//! The sidecar's address and the call timeout.

use std::env;
use std::net::Ipv6Addr;
use std::time::Duration;

use http::Uri;
use http::uri::{Authority, InvalidUri};

const DEFAULT_PORT: u16 = 9357;
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

/// The sidecar's address and the call timeout. The defaults are correct in a Pod and in local mode.
///
/// ```
/// # use std::time::Duration;
/// let options = dromos_sdk::Options {
///     timeout: Duration::from_secs(5),
///     ..Default::default()
/// };
/// ```
#[derive(Clone, Debug)]
pub struct Options {
    /// A host name or an IP address, with or without `http://`. Default: `AGONES_SDK_GRPC_HOST`,
    /// then `localhost`.
    pub host: String,
    /// Default: `AGONES_SDK_GRPC_PORT`, then 9357.
    pub port: u16,
    /// The timeout for connecting, and for each call. Default: 30 seconds.
    pub timeout: Duration,
}

impl Default for Options {
    fn default() -> Self {
        let read_variable = |name| env::var(name).ok().filter(|value| !value.is_empty());
        Self {
            host: read_variable("AGONES_SDK_GRPC_HOST").unwrap_or_else(|| "localhost".to_owned()),
            port: read_variable("AGONES_SDK_GRPC_PORT")
                .and_then(|port| port.parse().ok())
                .unwrap_or(DEFAULT_PORT),
            timeout: DEFAULT_TIMEOUT,
        }
    }
}

impl Options {
    /// `host` without a scheme or IPv6 brackets. The SDKs of all languages read
    /// `AGONES_SDK_GRPC_HOST`, and only Agones's Rust SDK requires a scheme in it.
    pub(crate) fn bare_host(&self) -> &str {
        self.host
            .trim_start_matches("http://")
            .trim_start_matches('[')
            .trim_end_matches(']')
    }

    pub(crate) fn to_uri(&self) -> Result<Uri, InvalidUri> {
        let host = self.bare_host();
        let port = self.port;
        let authority = if host.parse::<Ipv6Addr>().is_ok() {
            format!("[{host}]:{port}")
        } else {
            format!("{host}:{port}")
        };
        format!("http://{}", authority.parse::<Authority>()?).parse()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn format_uri(host: &str) -> Option<String> {
        let options = Options {
            host: host.to_owned(),
            port: 1,
            ..Options::default()
        };
        Some(options.to_uri().ok()?.to_string())
    }

    #[test]
    fn host_accepts_scheme_and_ipv6_brackets() {
        for host in ["sidecar", "http://sidecar"] {
            assert_eq!(format_uri(host).unwrap(), "http://sidecar:1/");
        }
        for host in ["::1", "[::1]", "http://[::1]"] {
            assert_eq!(format_uri(host).unwrap(), "http://[::1]:1/");
        }
    }

    #[test]
    fn host_rejects_port_path_and_other_schemes() {
        for host in ["a b", "sidecar:9357", "sidecar/path", "https://sidecar"] {
            assert_eq!(format_uri(host), None, "{host}");
        }
    }
}
