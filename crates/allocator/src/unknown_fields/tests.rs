//! Tests of the rejection of unknown request fields.

use serde_json::json;

use super::*;
use crate::messages::encode_request;

fn build_full_spec() -> Value {
    let labels = json!({
        "matchLabels": {"a": "b"},
        "matchExpressions": [{"key": "k", "operator": "In", "values": ["v"]}],
    });
    let other_conditions = json!({
        "gameServerState": "Allocated",
        "players": {"minAvailable": 1},
        "counters": {"rooms": {"minCount": 1, "maxCount": 2, "minAvailable": 3, "maxAvailable": 4}},
        "lists": {"seats": {"containsValue": "ann", "minAvailable": 5, "maxAvailable": 6}},
    });
    let selector = dromos_test_support::merge_json(labels.clone(), other_conditions);
    json!({
        "selectors": [selector],
        "preferred": [selector],
        "required": selector,
        "scheduling": "Distributed",
        "priorities": [{"type": "List", "key": "a", "order": "Descending"}],
        "multiClusterSetting": {"enabled": true, "policySelector": labels},
        "metadata": {"labels": {"c": "d"}},
        "counters": {"rooms": {"capacity": 8}},
        "lists": {"seats": {"capacity": 9}},
    })
}

#[test]
fn known_fields_are_accepted() {
    let object = json!({
        "apiVersion": "v1",
        "kind": "a",
        "metadata": {"name": "a"},
        "spec": build_full_spec(),
        "status": {"state": "a"},
    });
    assert_eq!(check_resource(&object), Ok(()));
    let spec = serde_json::from_value(build_full_spec()).unwrap();
    let mut message = json!(encode_request("games", &spec));
    message["preferredGameServerSelectors"] = message["gameServerSelectors"].clone();
    message["requiredGameServerSelector"] = message["gameServerSelectors"][0].clone();
    message["multiClusterSetting"] =
        json!({"enabled": true, "policySelector": {"matchLabels": {"a": "b"}}});
    message["metaPatch"] = message["metadata"].clone();
    assert_eq!(check_service_request(&message), Ok(()));
}

#[test]
fn zero_values_and_unrelated_fields_are_ignored() {
    let request = json!({
        "selector": [],
        "gameServerSelector": null,
        "require": {"matchLabels": {}},
        "extension": {"url": "a"},
        "acquired": true,
        "priorities": [{"weight": 0}],
        "multiClusterSetting": {"enable": false},
        "counters": {"rooms": {"note": "a"}},
    });
    assert_eq!(check_service_request(&request), Ok(()));
    assert_eq!(
        check_resource(&json!({"spec": request, "note": "a"})),
        Ok(())
    );
}

#[test]
fn service_errors_name_field_and_spelling() {
    let selector = json!({"matchLabels": {"a": ""}});
    for (body, path, expected) in [
        (
            json!({"selectors": [selector]}),
            "selectors",
            "gameServerSelectors",
        ),
        (
            json!({"required": selector}),
            "required",
            "requiredGameServerSelector",
        ),
        (
            json!({"preferred": [selector]}),
            "preferred",
            "preferredGameServerSelectors",
        ),
        (
            json!({"spec": {"selectors": [selector]}}),
            "spec",
            "gameServerSelectors",
        ),
        (
            json!({"game_server_selectors": [selector]}),
            "game_server_selectors",
            "gameServerSelectors",
        ),
        (json!({"Scheduling": 1}), "Scheduling", "scheduling"),
        (
            selector,
            "matchLabels",
            "gameServerSelectors[0].matchLabels",
        ),
        (
            json!({"priorities": [{"odrer": 1}]}),
            "priorities[0].odrer",
            "order",
        ),
        (
            json!({"multiClusterSetting": {"policySelector": {"matchExpressions": [{}]}}}),
            "multiClusterSetting.policySelector.matchExpressions",
            "matchLabels",
        ),
    ] {
        let message = check_service_request(&body).unwrap_err().to_string();
        assert!(
            message.contains(&format!("field {path:?}"))
                && message.contains(&format!("{expected:?}")),
            "{message}"
        );
    }
}

#[test]
fn resource_errors_name_field_and_spelling() {
    for (object, path, expected) in [
        (
            json!({"spec": {"gameServerSelectors": [{}]}}),
            "spec.gameServerSelectors",
            "spec.selectors",
        ),
        (
            json!({"spec": {"multiClusterSettings": {"enabled": true}}}),
            "spec.multiClusterSettings",
            "spec.multiClusterSetting",
        ),
        (json!({"selectors": [{}]}), "selectors", "spec.selectors"),
        (json!({"Spec": {"selectors": [{}]}}), "Spec", "spec"),
        (
            json!({"spec": {"required": {"counters": {"a": {"maxCont": 1}}}}}),
            "spec.required.counters.a.maxCont",
            "maxCount",
        ),
    ] {
        let message = check_resource(&object).unwrap_err().to_string();
        assert!(
            message.contains(&format!("field {path:?}"))
                && message.ends_with(&format!("{expected:?}")),
            "{message}"
        );
    }
}

#[test]
fn strict_field_with_deleted_character_is_rejected() {
    let text = json!({"spec": build_full_spec()}).to_string();
    let names = "spec selectors preferred required scheduling priorities multiClusterSetting \
                 policySelector matchLabels matchExpressions gameServerState minCount \
                 containsValue operator order enabled";
    for name in names.split(' ') {
        for index in 0..name.len() {
            let misspelling = [&name[..index], &name[index + 1..]].concat();
            let misspelled_text = text.replace(&format!("{name:?}"), &format!("{misspelling:?}"));
            let object = serde_json::from_str(&misspelled_text).unwrap();
            let message = check_resource(&object).unwrap_err().to_string();
            assert!(
                message.contains(&misspelling) && message.ends_with(&format!("{name}\"")),
                "{message}"
            );
        }
    }
}

#[test]
fn misspelled_plugin_field_is_rejected() {
    for request in [
        json!({"wasm": {"sha256": "00"}}),
        json!({"wsam": {"function": "a"}}),
    ] {
        assert!(check_service_request(&request).is_err());
        assert!(check_resource(&json!({"spec": request})).is_err());
    }
}
