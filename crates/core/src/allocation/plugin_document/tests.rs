//! Tests of a plugin's input document and of the validation of its output.

use serde_json::json;

use super::*;
use crate::model::CacheEntry;

fn build_input_and_server() -> (Value, Server) {
    let object = json!({
        "metadata": {
            "name": "a",
            "namespace": "games",
            "uid": "1",
            "resourceVersion": "1",
            "managedFields": [{}],
            "labels": {"agones.dev/fleet": "harbor", "map": "dock"},
            "annotations": {
                "dromos/allocation-keys": "digest.1",
                "agones.dev/last-allocated": "earlier",
            },
        },
        "spec": {
            "container": "game",
            "template": {"spec": {"containers": [{"name": "game", "image": "game"}]}},
        },
        "status": {
            "state": "Allocated",
            "address": "192.0.2.1",
            "ports": [{"name": "default", "port": 7000}],
            "counters": {"rooms": {"count": 1, "capacity": 2}},
            "lists": {"free": {"capacity": 2, "values": ["x"]}},
        },
    });
    let server = Server::from_raw(serde_json::from_str(&object.to_string()).unwrap()).unwrap();
    let input = build_input(serde_json::from_value(object).unwrap(), &server);
    (input, server)
}

/// Parses the output of a plugin that applies the merge patch `patch` to its input.
fn parse_patched_output(patch: Value) -> Result<Edit, OutputError> {
    let (input, server) = build_input_and_server();
    let mut output = input.clone();
    json_patch::merge(&mut output, &patch);
    parse_output(
        output.to_string().as_bytes(),
        &input,
        &server,
        &Settings::default(),
    )
}

#[test]
fn input_has_template_and_no_records() {
    let (input, _) = build_input_and_server();
    assert_eq!(
        input["spec"]["template"]["spec"]["containers"][0]["image"],
        "game"
    );
    assert_eq!(
        input["metadata"]["annotations"],
        json!({"agones.dev/last-allocated": "earlier"})
    );
    assert_eq!(input["metadata"].get("managedFields"), None);
}

#[test]
fn identity_state_omitted_fields_and_zero_values_are_ignored() {
    let unchanged = parse_patched_output(json!({})).unwrap();
    for patch in [
        json!({
            "metadata": {"name": "b", "uid": "2", "resourceVersion": "x"},
            "status": {"state": "Ready"},
        }),
        json!({"metadata": {"labels": {"agones.dev/fleet": null}, "annotations": null}}),
        json!({"metadata": {"annotations": {"agones.dev/last-allocated": "later"}}}),
        json!({"spec": null, "status": {"ports": null, "address": null}}),
        json!({"spec": {
            "health": {"disabled": false, "periodSeconds": 0},
            "scheduling": "",
            "ports": [],
        }}),
    ] {
        let edit = parse_patched_output(patch.clone()).unwrap();
        assert_eq!(edit, unchanged, "{patch}");
    }
}

#[test]
fn labels_annotations_counters_and_lists_can_change() {
    let edit = parse_patched_output(json!({
        "metadata": {"labels": {"map": null, "mode": "duel"}, "annotations": {"session": "x"}},
        "status": {
            "counters": {"rooms": {"count": 3, "capacity": 3}},
            "lists": {"free": {"values": null}},
        },
    }))
    .unwrap();
    assert_eq!(
        json!(edit.labels),
        json!({"agones.dev/fleet": "harbor", "mode": "duel"})
    );
    assert_eq!(edit.annotations["session"], "x");
    assert_eq!(
        edit.counters["rooms"],
        Counter {
            count: 3,
            capacity: 3
        }
    );
    assert_eq!(
        edit.lists["free"],
        List {
            capacity: 2,
            values: Vec::new()
        }
    );
}

#[test]
fn other_changes_are_rejected_with_field_path() {
    for (patch, expected) in [
        (
            json!({"metadata": {"name": null, "uid": null}}),
            "neither name nor uid",
        ),
        (
            json!({"metadata": {"labels": {"map": 1}}}),
            "metadata.labels.map",
        ),
        (
            json!({"metadata": {"labels": {"map": "not valid"}}}),
            "metadata.labels",
        ),
        (
            json!({"metadata": {"labels": {"agones.dev/fleet": "other"}}}),
            "Dromos acts on this key",
        ),
        (
            json!({"metadata": {"annotations": {"dromos/force-delete": "true"}}}),
            "Dromos acts on this key",
        ),
        (
            json!({"metadata": {"finalizers": ["example.com/keep"]}}),
            "metadata.finalizers: Forbidden",
        ),
        (
            json!({"spec": {"template": {"spec": {"hostNetwork": true}}}}),
            "spec.template.spec.hostNetwork: Forbidden",
        ),
        (
            json!({"status": {"address": "192.0.2.2"}}),
            "status.address: Forbidden",
        ),
        (
            json!({"status": {"ports": [{"name": "default", "port": 1}]}}),
            "status.ports[0].port: Forbidden",
        ),
        (
            json!({"status": {"counters": {"rooms": {"capacity": null}}}}),
            "status.counters.rooms: missing field `capacity`",
        ),
        (
            json!({"status": {"counters": null}}),
            "status.counters[rooms]: Required",
        ),
        (
            json!({"status": {"counters": {"new": {"capacity": 1}}}}),
            "status.counters[new]: Forbidden",
        ),
        (
            json!({"status": {"counters": {"rooms": {"count": 3}}}}),
            "status.counters[rooms].count",
        ),
        (
            json!({"status": {"counters": {"rooms": {"count": -1}}}}),
            "status.counters[rooms].count",
        ),
        (
            json!({"status": {"lists": {"free": {"capacity": 1001}}}}),
            "status.lists[free].capacity",
        ),
        (
            json!({"status": {"lists": {"free": {"values": ["x", "y", "z"]}}}}),
            "values: Too long",
        ),
        (
            json!({"status": {"lists": {"free": {"values": ["x", "x"]}}}}),
            "values: Duplicate",
        ),
    ] {
        let error = parse_patched_output(patch.clone()).unwrap_err().to_string();
        assert!(error.contains(expected), "{patch}: {error}");
    }
}
