//! Finds the files that are input to kustomize, and not whole objects.

use std::collections::HashSet;
use std::path::PathBuf;

use serde_json::Value;

use crate::manifest;

/// kustomize finds its file by these names, and requires neither `apiVersion` nor `kind` in it.
const FILE_NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
/// Each of these fields is a path, an object with a `path`, or a list of those.
const PATH_FIELDS: [&str; 7] = [
    "configurations",
    "crds",
    "openapi",
    "patches",
    "patchesJson6902",
    "patchesStrategicMerge",
    "replacements",
];

/// Returns the kustomizations among `files`, and the patches and configurations that they name.
pub fn find_kustomize_inputs(files: &[PathBuf]) -> anyhow::Result<HashSet<PathBuf>> {
    let mut inputs = HashSet::new();
    for file in files {
        if !FILE_NAMES.iter().any(|name| file.ends_with(name)) {
            continue;
        }
        inputs.insert(file.clone());
        for kustomization in manifest::read_objects(file)? {
            let paths = PATH_FIELDS
                .iter()
                .flat_map(|field| collect_paths(&kustomization[field]));
            inputs.extend(paths.map(|path| file.with_file_name(path.trim_prefix("./"))));
        }
    }
    Ok(inputs)
}

fn collect_paths(value: &Value) -> Vec<&str> {
    match value {
        Value::String(path) => vec![path],
        Value::Array(items) => items.iter().flat_map(collect_paths).collect(),
        Value::Object(_) => collect_paths(&value["path"]),
        _ => Vec::new(),
    }
}
