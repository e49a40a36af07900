//! The discovery and OpenAPI routes, which describe the kind to kubectl and generated clients.

use axum::Router;
use axum::routing::{MethodRouter, get};
use dromos_api::allocation::KIND;
use http::StatusCode;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{
    APIGroup, APIResource, APIResourceList, GroupVersionForDiscovery,
};
use serde::Serialize;

use super::openapi;
use crate::http_server::build_json_response;

pub fn build_router() -> Router {
    let (group, _) = KIND.group_version();
    let group_path = format!("/apis/{group}");
    let version_path = format!("/apis/{}", KIND.api_version);
    let v3_document_path = openapi::build_v3_document_path();
    Router::new()
        .route(&group_path, serve_document(build_api_group()))
        .route(&version_path, serve_document(build_resource_list()))
        .route("/openapi/v2", serve_document(openapi::build_v2_document()))
        .route("/openapi/v3", serve_document(openapi::build_v3_index()))
        .route(
            &v3_document_path,
            serve_document(openapi::build_v3_document()),
        )
}

fn serve_document(document: impl Serialize + Clone + Send + Sync + 'static) -> MethodRouter {
    get(move || std::future::ready(build_json_response(StatusCode::OK, &document)))
}

fn build_api_group() -> APIGroup {
    let (group, version) = KIND.group_version();
    let group_version = GroupVersionForDiscovery {
        group_version: KIND.api_version.into(),
        version: version.into(),
    };
    APIGroup {
        name: group.into(),
        versions: vec![group_version.clone()],
        preferred_version: Some(group_version),
        ..APIGroup::default()
    }
}

fn build_resource_list() -> APIResourceList {
    let resource = APIResource {
        name: KIND.plural.into(),
        singular_name: KIND.name.to_lowercase(),
        kind: KIND.name.into(),
        namespaced: true,
        verbs: vec!["create".into()],
        short_names: Some(vec!["gsa".into()]),
        ..APIResource::default()
    };
    APIResourceList {
        group_version: KIND.api_version.into(),
        resources: vec![resource],
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn discovery_documents_describe_group_and_resource() {
        let version = json!({"groupVersion": "allocation.agones.dev/v1", "version": "v1"});
        let expected_group = json!({
            "apiVersion": "v1",
            "kind": "APIGroup",
            "name": "allocation.agones.dev",
            "versions": [version],
            "preferredVersion": version,
        });
        assert_eq!(json!(build_api_group()), expected_group);
        let expected_resources = json!({
            "apiVersion": "v1",
            "kind": "APIResourceList",
            "groupVersion": "allocation.agones.dev/v1",
            "resources": [{
                "name": "gameserverallocations",
                "singularName": "gameserverallocation",
                "kind": "GameServerAllocation",
                "namespaced": true,
                "verbs": ["create"],
                "shortNames": ["gsa"],
            }],
        });
        assert_eq!(json!(build_resource_list()), expected_resources);
    }
}
