//! Tests of `dromos allocate`.

use serde_json::{Value, json};

use crate::mock_api_server::{MockApiServer, build_status};
use crate::runner::run_dromos;

const REQUEST: &str =
    "apiVersion: allocation.agones.dev/v1\nkind: GameServerAllocation\nmetadata: {namespace: a}\n";

#[test]
fn flags_build_manifest_that_passes_check() {
    let flags = "allocate duel -l mode=ctf --reuse --counter rooms --counter rooms=2 \
        --list players=ann --list players=b=c --label map=harbor --annotation note=x:y \
        --distributed --wait 5s --retry-key m1 -n games --dry-run";
    let build_selector = |state| {
        json!({
            "gameServerState": state,
            "matchLabels": {"agones.dev/fleet": "duel"},
            "matchExpressions": [{"key": "mode", "operator": "In", "values": ["ctf"]}],
            "counters": {
                "rooms": {"minAvailable": 3, "maxAvailable": 0, "minCount": 0, "maxCount": 0},
            },
            "lists": {"players": {"minAvailable": 2, "maxAvailable": 0, "containsValue": ""}},
        })
    };
    let expected = json!({
        "apiVersion": "allocation.agones.dev/v1", "kind": "GameServerAllocation",
        "metadata": {
            "namespace": "games",
            "annotations": {"dromos/wait": "5s", "dromos/retry-key": "m1"},
        },
        "spec": {
            "selectors": [build_selector("Allocated"), build_selector("Ready")],
            "scheduling": "Distributed",
            "counters": {"rooms": {"action": "Increment", "amount": 3}},
            "lists": {"players": {"addValues": ["ann", "b=c"]}},
            "metadata": {"labels": {"map": "harbor"}, "annotations": {"note": "x:y"}},
        },
    });
    assert_eq!(
        run_dromos(&format!("{flags} -o json"), "").parse_json(),
        expected
    );
    assert_eq!(
        run_dromos("check -", run_dromos(flags, "").assert_success()).assert_success(),
        "1 object checked, 0 faults\n"
    );
}

#[test]
fn strings_that_resemble_other_types_round_trip_through_yaml() {
    let flags = "allocate duel --dry-run --label a=no --label b=007 --label c=1.0 \
        --label d=null --annotation e=0o7";
    let yaml = run_dromos(flags, "").assert_success();
    assert_eq!(
        run_dromos("allocate -f - --dry-run -o json", yaml).parse_json(),
        run_dromos(&format!("{flags} -o json"), "").parse_json()
    );
}

#[test]
fn ambiguous_or_malformed_request_is_rejected() {
    run_dromos("allocate", "").assert_failure(2, "<FLEET>");
    run_dromos("allocate -l=", "").assert_failure(2, "--selector");
    run_dromos("allocate duel --counter rooms=-1", "").assert_failure(2, "above 0");
    run_dromos("allocate duel -f -", REQUEST).assert_failure(2, "cannot be used with");
    run_dromos("allocate -f - --label a=b", REQUEST).assert_failure(2, "cannot be used with");
    run_dromos("allocate -f - -n b", REQUEST)
        .assert_failure(1, "is for the namespace a, but --namespace says b");
    run_dromos("allocate -f -", format!("{REQUEST}---\n{REQUEST}"))
        .assert_failure(1, "holds 2 objects");
    run_dromos("allocate -f -", "").assert_failure(1, "holds 0 objects");
    run_dromos("allocate -f examples/rust/gameserver.yaml", "").assert_failure(1, "\"GameServer\"");
}

#[test]
fn failed_request_is_not_retried_and_lost_response_is_reported() {
    for (response, expected_message) in [
        (Value::Null, "may have been allocated"),
        (build_status(503, "overloaded"), "error: overloaded"),
    ] {
        let mock = MockApiServer::start(vec![("POST", response)]);
        mock.run_dromos("allocate duel")
            .assert_failure(1, expected_message);
        assert_eq!(mock.request_heads.try_iter().count(), 1);
    }
}
