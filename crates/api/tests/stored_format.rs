//! The objects in `tests/fixtures/format-1` parse with nothing lost, and stay valid.

use dromos_api::allocation::PolicySpec;
use dromos_api::autoscaler::FleetAutoscaler;
use dromos_api::fleet::{Fleet, GameServerSet};
use dromos_api::{Admit, GameServer, Resource, Settings, Time};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

fn read_fixture(name: &str) -> Value {
    let path = format!(
        "{}/../../tests/fixtures/format-1/{name}.json",
        env!("CARGO_MANIFEST_DIR")
    );
    serde_json::from_str(&std::fs::read_to_string(path).unwrap()).unwrap()
}

/// Panics unless `actual` has every value of `stored`. It may have further fields.
fn assert_contains(actual: &Value, stored: &Value, path: &str) {
    match stored {
        Value::Object(fields) => {
            for (key, value) in fields {
                assert_contains(&actual[key], value, &format!("{path}.{key}"));
            }
        }
        Value::Array(items) => {
            assert_eq!(actual.as_array().map_or(0, Vec::len), items.len(), "{path}");
            for (index, item) in items.iter().enumerate() {
                assert_contains(&actual[index], item, &format!("{path}[{index}]"));
            }
        }
        _ => assert_eq!(actual, stored, "{path}"),
    }
}

fn parse_fixture<T: DeserializeOwned + Serialize>(name: &str) -> T {
    let mut stored = read_fixture(name);
    let object = T::deserialize(&stored).unwrap();
    // A `Time` is written in whole seconds. `assert_admitted` shows that its fraction is parsed and
    // kept.
    if let Some(time) = stored.pointer_mut("/status/reservedUntil") {
        *time = json!(Option::<Time>::deserialize(&*time).unwrap());
    }
    assert_contains(&json!(object), &stored, name);
    object
}

/// Admits the fixture as an update of itself, which must change nothing and find no error.
fn assert_admitted<T: Admit + Serialize>(name: &str) {
    let settings = Settings::default();
    let object: T = parse_fixture(name);
    let mut defaulted = read_fixture(name);
    json_patch::merge(&mut defaulted, &object.defaults(Some(&object), &settings));
    assert_contains(&defaulted, &read_fixture(name), name);
    let errors = object.validate(Some(&object), &settings);
    assert!(errors.is_empty(), "{name}: {errors}");
}

#[test]
fn stored_objects_parse_whole_and_pass_admission() {
    for name in ["server-ready", "server-reserved", "server-allocated"] {
        assert_admitted::<GameServer>(name);
    }
    assert_admitted::<Fleet>("fleet");
    assert_admitted::<GameServerSet>("set");
    parse_fixture::<Resource<PolicySpec, Value>>("policy");
}

#[test]
fn stored_autoscaler_parses_and_passes_admission() {
    let stored = read_fixture("autoscaler");
    let autoscaler: FleetAutoscaler = serde_json::from_value(stored.clone()).unwrap();
    assert_contains(&json!(autoscaler.status), &stored["status"], "status");
    assert_eq!(autoscaler.spec.fleet_name, "duel");
    assert_eq!(
        autoscaler.spec.policy.buffer.as_ref().unwrap().max_replicas,
        3
    );
    assert!(autoscaler.validate(None, &Settings::default()).is_empty());
}

#[test]
fn stored_set_has_the_template_of_its_fleet() {
    let fleet: Fleet = parse_fixture("fleet");
    let set: GameServerSet = parse_fixture("set");
    assert!(
        set.spec
            .template
            .is_semantically_equal(&fleet.spec.template)
    );
}
