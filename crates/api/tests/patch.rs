//! The JSON of typed merge patches.

use dromos_api::fleet::Overflow;
use dromos_api::patch::*;
use dromos_api::{Map, Scheduling, State};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

#[test]
fn default_patch_is_empty() {
    assert_eq!(json!(GameServerPatch::default()), json!({}));
}

#[test]
fn removals_serialize_as_null() {
    let mut patch = GameServerPatch::from_status(GameServerStatusPatch {
        state: Some(State::Error),
        addresses: Some(None),
        lists: ListsPatch::RemoveAll,
        players: Some(Some(PlayersPatch {
            ids: Some(None),
            ..PlayersPatch::default()
        })),
        ..GameServerStatusPatch::default()
    });
    patch.metadata.labels.insert("mode".into(), None);
    patch.metadata.clear_managed_fields();
    let expected = json!({
        "metadata": {"labels": {"mode": null}, "managedFields": [{}]},
        "status": {"state": "Error", "addresses": null, "lists": null, "players": {"ids": null}},
    });
    assert_eq!(json!(patch), expected);
}

#[test]
fn replacement_removes_nested_keys() {
    let build_settings = |key: &str| SetSettings {
        scheduling: Scheduling::Packed,
        priorities: Vec::new(),
        allocation_overflow: Some(Overflow {
            labels: Map::from([(key.into(), "1".into())]),
            ..Overflow::default()
        }),
    };
    let settings = Replacement::new(&build_settings("old"), &build_settings("new"));
    let patch = SetPatch::from_spec(SetSpecPatch {
        replicas: None,
        settings: Some(settings),
    });
    let overflow = json!({"labels": {"old": null, "new": "1"}, "annotations": {}});
    let spec = json!({"scheduling": "Packed", "priorities": [], "allocationOverflow": overflow});
    assert_eq!(json!(patch), json!({"spec": spec}));
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn map_diff_turns_old_into_new(
        old in prop::collection::btree_map("[a-d]", "[xy]", 0..4),
        new in prop::collection::btree_map("[a-d]", "[xy]", 0..4),
    ) {
        let mut patched = json!(old);
        json_patch::merge(&mut patched, &json!(diff_maps(&old, &new)));
        prop_assert_eq!(patched, json!(new));
    }
}
