//! Selectors, actions and validation of allocation requests.

use serde_json::{Value, json};

use super::*;
use crate::{Counter, FieldErrors, List};

fn parse_spec(value: Value) -> AllocationSpec {
    serde_json::from_value(value).unwrap()
}

fn collect_invalid_fields(value: Value, names: &FieldNames) -> Vec<String> {
    let mut errors = FieldErrors::default();
    parse_spec(value).validate(names, &mut errors);
    errors
        .as_slice()
        .iter()
        .map(|error| error.field.clone())
        .collect()
}

fn build_status() -> GameServerStatus {
    GameServerStatus {
        state: State::Ready,
        counters: [(
            "rooms".into(),
            Counter {
                count: 3,
                capacity: 10,
            },
        )]
        .into(),
        lists: [(
            "players".into(),
            List {
                capacity: 3,
                values: vec!["ann".into()],
            },
        )]
        .into(),
        ..GameServerStatus::default()
    }
}

#[test]
fn selectors_replace_preferred_and_required() {
    let build_selector = |name: &str| json!({"matchLabels": {"name": name}});
    let collect_names = |value| {
        Vec::from_iter(
            parse_spec(value)
                .get_ordered_selectors()
                .map(|selector| selector.labels.match_labels["name"].clone()),
        )
    };
    assert_eq!(
        collect_names(json!({
            "preferred": [build_selector("a"), build_selector("b")],
            "required": build_selector("c"),
        })),
        ["a", "b", "c"]
    );
    assert_eq!(
        collect_names(json!({
            "selectors": [build_selector("d")],
            "preferred": [build_selector("a")],
            "required": build_selector("c"),
        })),
        ["d"]
    );
}

#[test]
fn empty_request_from_go_client_matches_any_ready_server() {
    let spec = parse_spec(json!({
        "multiClusterSetting": {"policySelector": {}}, "required": {"players": {"minAvailable": 1}},
        "scheduling": "", "metadata": {}, "selectors": null,
    }));
    assert_eq!(spec, AllocationSpec::default());
    assert!(
        spec.get_ordered_selectors()
            .all(|selector| selector.matches(&Map::new(), &build_status()))
    );
}

#[test]
fn bounds_are_inclusive_and_a_missing_key_fails() {
    for (selector, expected) in [
        (
            json!({"counters": {"rooms": {
                "minCount": 3, "maxCount": 3, "minAvailable": 7, "maxAvailable": 7,
            }}}),
            true,
        ),
        (json!({"counters": {"rooms": {"minCount": 4}}}), false),
        (json!({"counters": {"rooms": {"maxCount": 2}}}), false),
        (json!({"counters": {"rooms": {"minAvailable": 8}}}), false),
        (json!({"counters": {"rooms": {"maxAvailable": 6}}}), false),
        (json!({"counters": {"other": {}}}), false),
        (
            json!({"lists": {"players": {
                "containsValue": "ann", "minAvailable": 2, "maxAvailable": 2,
            }}}),
            true,
        ),
        (
            json!({"lists": {"players": {"containsValue": "bo"}}}),
            false,
        ),
        (json!({"lists": {"players": {"minAvailable": 3}}}), false),
        (json!({"lists": {"other": {}}}), false),
        (json!({"gameServerState": "Allocated"}), false),
    ] {
        let parsed: Selector = serde_json::from_value(selector.clone()).unwrap();
        assert_eq!(
            parsed.matches(&Map::new(), &build_status()),
            expected,
            "{selector}"
        );
    }
}

#[test]
fn actions_set_the_capacity_first_and_clamp() {
    let mut status = build_status();
    parse_spec(json!({
        "counters": {
            "rooms": {"capacity": 5, "action": "Increment", "amount": i64::MAX},
            "absent": {"capacity": 1},
        },
        "lists": {"players": {
            "capacity": 4,
            "addValues": ["bo", "ann", "bo", "cy", "di", "ed"],
            "deleteValues": ["bo"],
        }},
    }))
    .apply_to_status(&mut status);
    assert_eq!(status.state, State::Allocated);
    assert_eq!(
        status.counters,
        [(
            "rooms".into(),
            Counter {
                count: 5,
                capacity: 5
            }
        )]
        .into()
    );
    assert_eq!(status.lists["players"].values, ["ann", "cy", "di"]);
}

#[test]
fn errors_use_the_field_names_of_the_front_end() {
    let request = json!({
        "selectors": [{}, {
            "counters": {"a": {"minCount": 3, "maxCount": 2}},
            "lists": {"b": {"minAvailable": -1}},
        }],
        "required": {"matchLabels": {"bad key": "x"}},
        "priorities": [{"type": "Counter", "key": ""}],
        "metadata": {"labels": {"a": "not valid"}, "annotations": {"dromos/allocation-keys": ""}},
        "counters": {"a": {"amount": -1}},
        "lists": {"b": {"capacity": -1}},
    });
    let expected = [
        "spec.selectors[1].counters[a].maxCount",
        "spec.selectors[1].lists[b].minAvailable",
        "spec.required.matchLabels",
        "spec.priorities[0].key",
        "spec.metadata.labels",
        "spec.metadata.annotations",
        "spec.counters[a].amount",
        "spec.counters[a].action",
        "spec.lists[b].capacity",
    ];
    assert_eq!(
        collect_invalid_fields(request.clone(), &FieldNames::RESOURCE),
        expected
    );
    assert_eq!(
        collect_invalid_fields(request, &FieldNames::SERVICE)[0],
        "gameServerSelectors[1].counters[a].maxCount"
    );
    assert_eq!(
        collect_invalid_fields(
            json!({"selectors": vec![json!({}); 101]}),
            &FieldNames::RESOURCE
        ),
        ["spec.selectors"]
    );
}
