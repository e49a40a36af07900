//! The tree of keys that the chart's schema names. Helm does not let a template read the schema,
//! and the chart's notes need the keys to list those that are unknown.

use std::fs;

use anyhow::{Context, Result, ensure};
use serde_json::{Map, Value};

const SCHEMA_PATH: &str = "install/helm/dromos/values.schema.json";
const OUTPUT_PATH: &str = "install/helm/dromos/files/known-values.json";

/// Writes the tree, or with `check_only` fails if the stored one differs.
pub fn write_known_values(check_only: bool) -> Result<()> {
    let schema = read_json(SCHEMA_PATH)?;
    let mut expected = build_key_tree(&schema, &schema)?;
    expected.sort_all_objects();
    if !check_only {
        return fs::write(OUTPUT_PATH, format!("{expected:#}\n")).context(OUTPUT_PATH);
    }
    let stored = read_json(OUTPUT_PATH)?;
    ensure!(
        stored == expected,
        "{OUTPUT_PATH} differs from {SCHEMA_PATH}: run `cargo xtask known-values`"
    );
    Ok(())
}

fn read_json(path: &'static str) -> Result<Value> {
    serde_json::from_str(&fs::read_to_string(path)?).context(path)
}

/// Returns an object with a subtree for each key that `node` names, or `true` if any key is valid
/// below `node`.
fn build_key_tree(node: &Value, schema: &Value) -> Result<Value> {
    if let Some(reference) = node["$ref"].as_str() {
        let target = schema
            .pointer(reference.trim_start_matches('#'))
            .with_context(|| format!("$ref {reference} has no target"))?;
        return build_key_tree(target, schema);
    }
    let mut keys = Map::new();
    for part in node["allOf"].as_array().into_iter().flatten() {
        if let Value::Object(part_keys) = build_key_tree(part, schema)? {
            keys.extend(part_keys);
        }
    }
    for (key, property) in node["properties"].as_object().into_iter().flatten() {
        keys.insert(key.clone(), build_key_tree(property, schema)?);
    }
    for (pattern, property) in node["patternProperties"].as_object().into_iter().flatten() {
        let alternatives = pattern
            .strip_circumfix("^(", ")$")
            .with_context(|| format!("pattern {pattern} must have the form ^(a|b)$"))?;
        for key in alternatives.split('|') {
            keys.insert(key.to_owned(), build_key_tree(property, schema)?);
        }
    }
    if keys.is_empty() || node.get("additionalProperties").is_some() {
        return Ok(Value::Bool(true));
    }
    Ok(Value::Object(keys))
}
