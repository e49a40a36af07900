//! Reads the settings that the rules depend on from an install's Helm values.

use std::path::PathBuf;

use anyhow::{Context, anyhow};
use dromos_api::{Map, PluginSettings, PortRange, Settings, names};
use serde::Deserialize;
use serde_json::Value;

use crate::manifest;

#[derive(Default, Deserialize)]
#[serde(default)]
struct HelmValues {
    gameservers: GameServerValues,
    agones: SystemValues,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct SystemValues {
    allocator: AllocatorValues,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct AllocatorValues {
    wasm_allowed_urls: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct GameServerValues {
    namespaces: Vec<String>,
    min_port: Option<u16>,
    max_port: Option<u16>,
    additional_port_ranges: Map<PortRange>,
    pod_preserve_unknown_fields: bool,
    lists: ListValues,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ListValues {
    max_items: Option<i64>,
}

/// Merges the values in `files`. A later file overrides an earlier one, as in Helm.
pub fn read_settings(files: &[PathBuf]) -> anyhow::Result<Settings> {
    let mut merged = Value::Object(Default::default());
    for file in files {
        for values in manifest::read_objects(file)? {
            json_patch::merge(&mut merged, &values);
        }
    }
    let HelmValues {
        gameservers,
        agones,
    } = serde_path_to_error::deserialize(merged).context("the values are wrong")?;
    let defaults = Settings::default();
    let default_range = defaults.port_ranges[names::DEFAULT_PORT_RANGE];
    let min_port = gameservers.min_port.unwrap_or(default_range.min);
    let max_port = gameservers.max_port.unwrap_or(default_range.max);
    let range = PortRange::try_from([min_port, max_port])
        .map_err(|cause| anyhow!("the values are wrong: gameservers.minPort: {cause}"))?;
    let mut port_ranges = gameservers.additional_port_ranges;
    port_ranges.insert(names::DEFAULT_PORT_RANGE.into(), range);
    Ok(Settings {
        namespaces: gameservers.namespaces,
        port_ranges,
        list_max_items: gameservers
            .lists
            .max_items
            .unwrap_or(defaults.list_max_items),
        pod_preserve_unknown_fields: gameservers.pod_preserve_unknown_fields,
        plugins: PluginSettings {
            allowed_urls: agones.allocator.wasm_allowed_urls,
            ..PluginSettings::default()
        },
        ..defaults
    })
}
