//! The Wasm plugin that a request may name, and the sources that its module may come from.

use http::Uri;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::autoscaler::Endpoint;
use crate::{FieldErrorKind, FieldErrors, Map, Settings, null_as_default};

const DEFAULT_FUNCTION: &str = "allocate";
const SERVICE_DOMAINS: [&str; 2] = [".svc", ".svc.cluster.local"];
/// With these in its path, a URL could leave the prefix that it starts with.
const TRAVERSAL_PATTERNS: [&str; 5] = ["..", "\\", "%2e", "%2f", "%5c"];

/// An Extism plugin that edits the chosen server's labels, annotations, counters and lists.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct WasmPlugin {
    /// Where the module is downloaded from.
    #[serde(deserialize_with = "null_as_default")]
    pub from: PluginSource,
    /// The exported function to call. Default `allocate`.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub function: String,
    /// Values that the plugin can read.
    #[serde(
        deserialize_with = "null_as_default",
        skip_serializing_if = "Map::is_empty"
    )]
    pub config: Map,
    /// The module's SHA-256, in hex. Any other module is rejected.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub hash: String,
}

/// Where the module is downloaded from.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct PluginSource {
    /// The module's endpoint.
    pub url: Option<Endpoint>,
}

/// Why a URL is allowed.
#[derive(Debug, PartialEq, Eq)]
pub enum AllowedSource<'a> {
    /// It is under a prefix in the install's settings.
    Listed,
    /// Its host is this Service, in the request's namespace.
    Service(&'a str),
}

/// A module's URL is not one that the request may use.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "{host} is not a Service in the namespace {namespace}, \
     and the URL is not under a prefix in the install's agones.allocator.wasmAllowedUrls"
)]
pub struct ForbiddenSourceError {
    host: String,
    namespace: String,
}

impl WasmPlugin {
    /// Returns `function`, or its default.
    pub fn get_function(&self) -> &str {
        if self.function.is_empty() {
            DEFAULT_FUNCTION
        } else {
            &self.function
        }
    }

    /// Whether both name one function of one module, whatever their `config`.
    pub fn has_same_code(&self, other: &Self) -> bool {
        self.from == other.from && self.get_function() == other.get_function()
    }

    /// `namespace` is where the plugin will run, or `None` if another cluster may decide that.
    pub(super) fn validate(
        &self,
        prefix: &str,
        namespace: Option<&str>,
        settings: &Settings,
        errors: &mut FieldErrors,
    ) {
        let Some(endpoint) = &self.from.url else {
            return errors.required(
                format_args!("{prefix}wasm.from"),
                "from.url must give the module's location",
            );
        };
        let field = format!("{prefix}wasm.from.url");
        match (&endpoint.url, &endpoint.service, endpoint.uri()) {
            (None, None, _) => errors.required(&field, "give either url or service"),
            (Some(_), Some(_), Err(cause)) => errors.add(
                FieldErrorKind::Duplicate,
                format_args!("{field}.url"),
                cause,
            ),
            (Some(_), _, Err(cause)) => {
                errors.add(FieldErrorKind::Invalid, format_args!("{field}.url"), cause)
            }
            (None, _, Err(cause)) => errors.add(
                FieldErrorKind::Invalid,
                format_args!("{field}.service"),
                cause,
            ),
            (_, _, Ok(uri)) => {
                if let Some(namespace) = namespace
                    && let Err(cause) =
                        check_source(&uri, namespace, &settings.plugins.allowed_urls)
                {
                    errors.forbidden(&field, cause);
                }
            }
        }
        if !endpoint.has_valid_ca_bundle() {
            errors.add(
                FieldErrorKind::Invalid,
                format_args!("{field}.caBundle"),
                "must hold a PEM certificate",
            );
        }
    }
}

/// Checks that a request in `namespace` may download a module from `uri`.
pub fn check_source<'a>(
    uri: &'a Uri,
    namespace: &str,
    allowed_urls: &[String],
) -> Result<AllowedSource<'a>, ForbiddenSourceError> {
    if allowed_urls
        .iter()
        .any(|prefix| is_under_prefix(uri, prefix))
    {
        return Ok(AllowedSource::Listed);
    }
    let host = uri.host().unwrap_or_default();
    let qualified_name = SERVICE_DOMAINS
        .iter()
        .find_map(|domain| host.strip_suffix(domain));
    match qualified_name.and_then(|qualified_name| qualified_name.split_once('.')) {
        Some((name, service_namespace)) if service_namespace == namespace && !name.is_empty() => {
            Ok(AllowedSource::Service(name))
        }
        _ => Err(ForbiddenSourceError {
            host: host.into(),
            namespace: namespace.into(),
        }),
    }
}

/// Compares scheme, host and port exactly, and the path by whole segments.
fn is_under_prefix(uri: &Uri, prefix: &str) -> bool {
    let Ok(prefix) = prefix.parse::<Uri>() else {
        return false;
    };
    let get_origin = |uri: &Uri| {
        let is_https = uri.scheme_str() == Some("https");
        let default_port = if is_https { 443 } else { 80 };
        (
            is_https,
            uri.host().map(str::to_ascii_lowercase),
            uri.port_u16().unwrap_or(default_port),
        )
    };
    if get_origin(uri) != get_origin(&prefix) {
        return false;
    }
    let prefix_path = prefix.path().trim_end_matches('/');
    if prefix_path.is_empty() {
        return true;
    }
    let Some(remainder) = uri.path().strip_prefix(prefix_path) else {
        return false;
    };
    let remainder = remainder.to_ascii_lowercase();
    let is_at_segment_boundary = remainder.is_empty() || remainder.starts_with('/');
    is_at_segment_boundary
        && !TRAVERSAL_PATTERNS
            .iter()
            .any(|pattern| remainder.contains(pattern))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn source_is_a_service_in_the_namespace_or_is_under_a_listed_prefix() {
        let allowed_urls = [
            "https://cdn.example.com/plugins/".to_owned(),
            "http://files.example.com:81".to_owned(),
        ];
        for (url, expected) in [
            (
                "http://wasm.games.svc:8000/a.wasm",
                Some(AllowedSource::Service("wasm")),
            ),
            (
                "https://wasm.games.svc.cluster.local/a.wasm",
                Some(AllowedSource::Service("wasm")),
            ),
            (
                "https://CDN.example.com:443/plugins/v1/a.wasm?signature=..",
                Some(AllowedSource::Listed),
            ),
            (
                "http://files.example.com:81/a.wasm",
                Some(AllowedSource::Listed),
            ),
            ("http://wasm.other.svc/a.wasm", None),
            ("http://wasm.games.other.svc/a.wasm", None),
            ("http://wasm.games.svc.example.com/a.wasm", None),
            ("http://wasm.games.svc@example.com/a.wasm", None),
            ("http://files.example.com/a.wasm", None),
            ("http://cdn.example.com/plugins/a.wasm", None),
            ("https://cdn.example.com.example.org/plugins/a.wasm", None),
            ("https://cdn.example.com/plugins-private/a.wasm", None),
            ("https://cdn.example.com/plugins/../a.wasm", None),
            ("https://cdn.example.com/plugins/%2E%2E/a.wasm", None),
        ] {
            let uri = url.parse().unwrap();
            assert_eq!(
                check_source(&uri, "games", &allowed_urls).ok(),
                expected,
                "{url}"
            );
        }
    }
}
