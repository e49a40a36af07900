//! Tests the JSON mapping of the SDK's messages.

use dromos_proto::{alpha, beta, sdk, v1};
use serde_json::{from_value, json, to_value};

#[test]
fn serialization_emits_every_field_with_its_proto_name() {
    let server = sdk::GameServer {
        status: Some(sdk::game_server::Status::default()),
        ..Default::default()
    };
    let expected = json!({
        "object_meta": null,
        "spec": null,
        "status": {
            "state": "",
            "address": "",
            "ports": [],
            "players": null,
            "counters": {},
            "lists": {},
            "addresses": [],
        },
    });
    assert_eq!(to_value(server).unwrap(), expected);

    let player = alpha::PlayerId {
        player_id: "a".into(),
    };
    assert_eq!(to_value(player).unwrap(), json!({"playerID": "a"}));
    assert_eq!(
        to_value(alpha::Count { count: i64::MAX }).unwrap(),
        json!({"count": "9223372036854775807"})
    );
}

#[test]
fn deserialization_accepts_both_field_names_and_all_integer_encodings() {
    let update =
        json!({"name": null, "count": "3", "capacity": 5.0, "countDiff": -1, "unknown": []});
    assert_eq!(
        from_value::<beta::CounterUpdateRequest>(update).unwrap(),
        beta::CounterUpdateRequest {
            name: "".into(),
            count: Some(3.into()),
            capacity: Some(5.into()),
            count_diff: -1
        }
    );
    for field_name in ["remove_labels", "removeLabels"] {
        let update: v1::MetadataUpdate = from_value(json!({field_name: ["a"]})).unwrap();
        assert_eq!(update.remove_labels, ["a"]);
    }
    let invalid_counts = [
        json!(1.5),
        json!("x"),
        json!(u64::MAX),
        json!(1e300),
        json!(true),
    ];
    for count in invalid_counts {
        let result = from_value::<alpha::Count>(json!({"count": count}));
        assert!(result.is_err(), "count {count} was accepted");
    }
}
