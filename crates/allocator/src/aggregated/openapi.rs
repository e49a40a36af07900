//! The OpenAPI 2 and 3 documents of the kind. They are JSON literals, since k8s-openapi has no
//! types for them.

use dromos_api::allocation::KIND;
use dromos_api::names;
use serde_json::{Value, json};

use super::schema::{SCHEMA, build_group_version_kind};

const MODEL_NAME: &str = "dev.agones.allocation.v1.GameServerAllocation";
const CREATE_OPERATION_ID: &str = "createAllocationAgonesDevV1NamespacedGameServerAllocation";

/// Returns the path template of a namespace's allocations, which is valid in OpenAPI and in axum.
pub fn build_collection_path() -> String {
    format!(
        "/apis/{}/namespaces/{{namespace}}/{}",
        KIND.api_version, KIND.plural
    )
}

pub fn build_v3_document_path() -> String {
    format!("/openapi/v3/apis/{}", KIND.api_version)
}

/// Returns the document at `/openapi/v3`, which links to that of each group version.
pub fn build_v3_index() -> Value {
    let group_version_path = format!("apis/{}", KIND.api_version);
    json!({"paths": {group_version_path: {"serverRelativeURL": build_v3_document_path()}}})
}

pub fn build_v2_document() -> Value {
    let schema = json!({"$ref": format!("#/definitions/{MODEL_NAME}")});
    let collection = json!({
        "parameters": [{"name": "namespace", "in": "path", "required": true, "type": "string"}],
        "post": {
            "operationId": CREATE_OPERATION_ID,
            "consumes": ["application/json", "application/yaml"],
            "produces": ["application/json"],
            "parameters": [{"name": "body", "in": "body", "required": true, "schema": schema}],
            "responses": {"201": {"description": "Created", "schema": schema}},
            "x-kubernetes-action": "post",
            "x-kubernetes-group-version-kind": build_group_version_kind(),
        },
    });
    json!({
        "swagger": "2.0",
        "info": build_info(),
        "paths": {build_collection_path(): collection},
        "definitions": {MODEL_NAME: *SCHEMA},
    })
}

pub fn build_v3_document() -> Value {
    let schema = json!({"$ref": format!("#/components/schemas/{MODEL_NAME}")});
    let content = json!({"application/json": {"schema": schema}});
    let collection = json!({
        "parameters": [build_v3_parameter("namespace", "path")],
        "post": {
            "operationId": CREATE_OPERATION_ID,
            "requestBody": {"required": true, "content": content},
            "responses": {"201": {"description": "Created", "content": content}},
            "x-kubernetes-action": "post",
            "x-kubernetes-group-version-kind": build_group_version_kind(),
        },
    });
    let object_path = format!("{}/{{name}}", build_collection_path());
    json!({
        "openapi": "3.0.0",
        "info": build_info(),
        "paths": {build_collection_path(): collection, object_path: build_v3_object_operations()},
        "components": {"schemas": {MODEL_NAME: *SCHEMA}},
    })
}

fn build_info() -> Value {
    let (group, _) = KIND.group_version();
    json!({"title": group, "version": names::VERSION})
}

/// kubectl leaves validation to the server only for a kind whose PATCH operation has the parameter
/// `fieldValidation`. Without that operation it lists CustomResourceDefinitions, which is forbidden
/// for a user who may only allocate.
fn build_v3_object_operations() -> Value {
    json!({
        "parameters": [build_v3_parameter("namespace", "path"), build_v3_parameter("name", "path")],
        "patch": {
            "description": "Always fails, because a GameServerAllocation is not stored.",
            "operationId": "patchAllocationAgonesDevV1NamespacedGameServerAllocation",
            "parameters": [build_v3_parameter("fieldValidation", "query")],
            "responses": {"404": {"description": "Not Found"}},
            "x-kubernetes-action": "patch",
            "x-kubernetes-group-version-kind": build_group_version_kind(),
        },
    })
}

fn build_v3_parameter(name: &str, location: &str) -> Value {
    json!({
        "name": name,
        "in": location,
        "required": location == "path",
        "schema": {"type": "string"},
    })
}
