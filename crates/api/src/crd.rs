//! CustomResourceDefinitions, made from the Rust types.

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::{Value, json};

use crate::Kind;

/// The parts of a CustomResourceDefinition that differ between kinds.
#[derive(Clone, Debug)]
pub struct Definition {
    /// The kind that it defines.
    pub kind: Kind,
    /// Abbreviations for kubectl.
    pub short_names: &'static [&'static str],
    /// The text that `kubectl explain` shows.
    pub description: &'static str,
    /// From [`generate_schema`].
    pub spec: Value,
    /// From [`generate_schema`], for a kind that has a status.
    pub status: Option<Value>,
    /// Further fields of the version: `subresources`, `additionalPrinterColumns`,
    /// `selectableFields`.
    pub version: Value,
}

impl Definition {
    /// Such as `gameservers.agones.dev`.
    pub fn name(&self) -> String {
        format!("{}.{}", self.kind.plural, self.kind.group_version().0)
    }

    /// Returns the CustomResourceDefinition.
    pub fn to_manifest(&self) -> Value {
        let (group, version_name) = self.kind.group_version();
        let mut properties = json!({"spec": self.spec});
        if let Some(status) = &self.status {
            properties["status"] = status.clone();
        }
        let mut version = self.version.clone();
        version["name"] = version_name.into();
        version["served"] = true.into();
        version["storage"] = true.into();
        version["schema"] = json!({"openAPIV3Schema": {
            "description": self.description,
            "type": "object",
            "required": ["spec"],
            "properties": properties,
        }});
        json!({
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": self.name()},
            "spec": {
                "group": group,
                "scope": "Namespaced",
                "names": {
                    "kind": self.kind.name,
                    "plural": self.kind.plural,
                    "singular": self.kind.name.to_lowercase(),
                    "shortNames": self.short_names,
                },
                "versions": [version],
            },
        })
    }
}

/// A column of `kubectl get`.
pub fn build_column(name: &str, kind: &str, json_path: &str) -> Value {
    json!({"name": name, "type": kind, "jsonPath": json_path})
}

/// The structural schema of a type.
///
/// A Rust default does not become a schema default, which the API server would write into users'
/// templates.
/// Ask for one with `#[schemars(extend("x-default" = ...))]`.
pub fn generate_schema<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::openapi3()
        .with(|settings| {
            settings.inline_subschemas = true;
            settings.meta_schema = None;
            // It precedes OpenAPI's transforms, which read the `type` that it restores.
            settings
                .transforms
                .insert(0, Box::new(RecursiveTransform(collapse_documented_enum)));
        })
        .with_transform(RecursiveTransform(make_structural));
    settings
        .into_generator()
        .into_root_schema_for::<T>()
        .to_value()
}

/// Turns the `oneOf` that schemars generates for documented variants into a plain `enum`, since a
/// structural schema allows no description or type inside `oneOf`.
fn collapse_documented_enum(schema: &mut Schema) {
    // An optional enum is an `anyOf` of that `oneOf` and null.
    let is_optional = schema.pointer("/anyOf/0/oneOf").is_some();
    if is_optional && let Some(Value::Array(alternatives)) = schema.remove("anyOf") {
        for (key, value) in alternatives[0].as_object().into_iter().flatten() {
            schema
                .ensure_object()
                .entry(key)
                .or_insert_with(|| value.clone());
        }
        schema.insert("nullable".into(), true.into());
    }
    if let Some(Value::Array(variants)) = schema.remove("oneOf") {
        let names = variants.iter().map(|variant| variant["const"].clone());
        schema.insert("enum".into(), names.collect());
        schema.insert("type".into(), "string".into());
    }
}

/// Removes what Kubernetes does not accept in a schema, and all defaults but `x-default`.
fn make_structural(schema: &mut Schema) {
    schema.remove("title");
    schema.remove("default");
    if let Some(default) = schema.remove("x-default") {
        schema.insert("default".into(), default);
    }
    // Kubernetes has no unsigned formats, and uses `nullable` instead of a null variant.
    let format = schema.get("format").and_then(Value::as_str);
    if format.is_some_and(|format| format.starts_with("uint")) {
        schema.remove("format");
    }
    if let Some(Value::Array(variants)) = schema.get_mut("enum") {
        variants.retain(|variant| !variant.is_null());
    }
}

/// For `schema_with`: an object that is stored as given.
pub fn build_any_object_schema(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
}

/// For `schema_with`: an optional time. The field needs `#[serde(default)]`.
pub fn build_optional_time_schema(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "string", "format": "date-time", "nullable": true})
}
