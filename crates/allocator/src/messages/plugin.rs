//! Conversions between a request's `wasm` field and a [`WasmPlugin`].

use dromos_api::FieldErrors;
use dromos_api::allocation::{PluginSource, WasmPlugin};
use dromos_api::autoscaler::{Endpoint, ServiceReference};
use dromos_proto::allocation::{UrlConfiguration, WasmFrom, WasmPolicy, url_configuration};
use k8s_openapi::ByteString;

pub fn decode_plugin(message: WasmPolicy, errors: &mut FieldErrors) -> WasmPlugin {
    let url = message.from.and_then(|from| from.url);
    WasmPlugin {
        from: PluginSource {
            url: url.map(|url| decode_endpoint(url, errors)),
        },
        function: message.function,
        config: message.config.into_iter().collect(),
        hash: message.hash,
    }
}

pub fn encode_plugin(plugin: WasmPlugin) -> WasmPolicy {
    WasmPolicy {
        function: plugin.function,
        config: plugin.config.into_iter().collect(),
        from: Some(WasmFrom {
            url: plugin.from.url.map(encode_endpoint),
        }),
        hash: plugin.hash,
    }
}

fn decode_endpoint(message: UrlConfiguration, errors: &mut FieldErrors) -> Endpoint {
    let ca_bundle = if message.ca_bundle.is_empty() {
        None
    } else {
        Some(ByteString(message.ca_bundle))
    };
    Endpoint {
        url: message.url.map(|url| url.value),
        service: message
            .service
            .map(|service| decode_service(service, errors)),
        ca_bundle,
    }
}

fn encode_endpoint(endpoint: Endpoint) -> UrlConfiguration {
    UrlConfiguration {
        url: endpoint.url.map(Into::into),
        service: endpoint.service.map(encode_service),
        ca_bundle: endpoint.ca_bundle.map_or_default(|bundle| bundle.0),
    }
}

fn decode_service(
    message: url_configuration::ServiceReference,
    errors: &mut FieldErrors,
) -> ServiceReference {
    let mut port = None;
    if let Some(number) = message.port {
        port = u16::try_from(number.value).ok();
        if port.is_none() {
            errors.invalid(
                "wasm.from.url.service.port",
                number.value,
                "must be between 1 and 65535",
            );
        }
    }
    ServiceReference {
        name: message.name,
        namespace: message.namespace,
        path: message.path.map(|path| path.value),
        port,
    }
}

fn encode_service(service: ServiceReference) -> url_configuration::ServiceReference {
    url_configuration::ServiceReference {
        namespace: service.namespace,
        name: service.name,
        path: service.path.map(Into::into),
        port: service.port.map(|port| i32::from(port).into()),
    }
}
