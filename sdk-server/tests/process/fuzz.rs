//! Mutated requests get a well-formed response, mutated files load or fail cleanly, and the sidecar
//! keeps working.

use dromos_proto::{beta, sdk, v1};
use dromos_test_support::{CommandOutput, Fuzzer};
use prost::Message;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::support::*;

fn encode_message<T: DeserializeOwned + Message>(message: &Value) -> Vec<u8> {
    T::deserialize(message).unwrap().encode_to_vec()
}

/// One valid call, over REST and over gRPC.
struct Sample {
    /// The HTTP method and the path.
    rest_route: &'static str,
    rest_body: Value,
    grpc_method: &'static str,
    grpc_message: Vec<u8>,
}

fn build_samples() -> Vec<Sample> {
    let pair = json!({"key": "map", "value": "harbor"});
    let reserve = json!({"seconds": 5});
    let value = json!({"name": "players", "value": "a"});
    let counter = json!({"name": "rooms", "count": 2, "capacity": "9", "countDiff": 1});
    let list = json!({"name": "players", "capacity": 5, "values": ["a", "test1"]});
    let metadata = json!({
        "labels": {"a": "1"},
        "annotations": {"b": "2"},
        "removeLabels": ["c"],
        "remove_annotations": ["d"],
    });
    let allocation = json!({
        "metadata": {"labels": {"a": "1"}, "annotations": {"b": "2"}},
        "counters": {"rooms": {"action": "Decrement", "amount": 1, "capacity": 7}},
        "lists": {"players": {"addValues": ["b"], "deleteValues": ["a"], "capacity": 7}},
    });
    let update_counter =
        encode_message::<beta::UpdateCounterRequest>(&json!({"counterUpdateRequest": counter}));
    let update_list = encode_message::<beta::UpdateListRequest>(
        &json!({"list": list, "updateMask": {"paths": ["capacity", "values"]}}),
    );
    let key_value = encode_message::<sdk::KeyValue>(&pair);
    let list_value = encode_message::<beta::AddListValueRequest>(&value);
    vec![
        Sample {
            rest_route: "POST /health",
            rest_body: json!({"a": 1}),
            grpc_method: "agones.dev.sdk.SDK/Health",
            grpc_message: Vec::new(),
        },
        Sample {
            rest_route: "POST /ready",
            rest_body: json!({}),
            grpc_method: "agones.dev.sdk.SDK/Ready",
            grpc_message: Vec::new(),
        },
        Sample {
            rest_route: "POST /reserve",
            rest_body: reserve.clone(),
            grpc_method: "agones.dev.sdk.SDK/Reserve",
            grpc_message: encode_message::<sdk::Duration>(&reserve),
        },
        Sample {
            rest_route: "PUT /metadata/label",
            rest_body: pair.clone(),
            grpc_method: "agones.dev.sdk.SDK/SetLabel",
            grpc_message: key_value.clone(),
        },
        Sample {
            rest_route: "PUT /metadata/annotation",
            rest_body: pair,
            grpc_method: "agones.dev.sdk.SDK/SetAnnotation",
            grpc_message: key_value.clone(),
        },
        Sample {
            rest_route: "PUT /alpha/player/capacity",
            rest_body: json!({"count": 3}),
            grpc_method: "agones.dev.sdk.alpha.SDK/SetPlayerCapacity",
            grpc_message: vec![8, 3],
        },
        Sample {
            rest_route: "POST /alpha/player/connect",
            rest_body: json!({"playerID": "a"}),
            grpc_method: "agones.dev.sdk.alpha.SDK/PlayerConnect",
            grpc_message: key_value.clone(),
        },
        Sample {
            rest_route: "PATCH /v1beta1/counters/rooms",
            rest_body: counter,
            grpc_method: "agones.dev.sdk.beta.SDK/UpdateCounter",
            grpc_message: update_counter,
        },
        Sample {
            rest_route: "PATCH /v1beta1/lists/players",
            rest_body: list.clone(),
            grpc_method: "agones.dev.sdk.beta.SDK/UpdateList",
            grpc_message: update_list.clone(),
        },
        Sample {
            rest_route: "PATCH /v1beta1/lists/players?updateMask=values",
            rest_body: list,
            grpc_method: "agones.dev.sdk.beta.SDK/UpdateList",
            grpc_message: update_list,
        },
        Sample {
            rest_route: "POST /v1beta1/lists/players:addValue",
            rest_body: value.clone(),
            grpc_method: "agones.dev.sdk.beta.SDK/AddListValue",
            grpc_message: list_value.clone(),
        },
        Sample {
            rest_route: "POST /v1beta1/lists/players:removeValue",
            rest_body: value,
            grpc_method: "agones.dev.sdk.beta.SDK/RemoveListValue",
            grpc_message: list_value,
        },
        Sample {
            rest_route: "POST /dromos/v1/ready",
            rest_body: json!({"id": "a"}),
            grpc_method: "dromos.sdk.v1.SDK/ReadyIfSeen",
            grpc_message: key_value,
        },
        Sample {
            rest_route: "POST /dromos/v1/metadata",
            rest_body: metadata.clone(),
            grpc_method: "dromos.sdk.v1.SDK/UpdateMetadata",
            grpc_message: encode_message::<v1::MetadataUpdate>(&metadata),
        },
        Sample {
            rest_route: "POST /dromos/v1/local/allocate",
            rest_body: allocation.clone(),
            grpc_method: "dromos.sdk.v1.Local/Allocate",
            grpc_message: encode_message::<v1::LocalAllocation>(&allocation),
        },
    ]
}

#[tokio::test]
async fn mutated_requests_get_well_formed_responses() {
    let samples = build_samples();
    for mut fuzzer in Fuzzer::rounds(2) {
        let (_api, cluster_sidecar) = start_in_cluster().await;
        for sidecar in [start_local().await, cluster_sidecar] {
            let (client, _) = connect_http2(&sidecar).await;
            for _ in 0..150 {
                let sample = fuzzer.pick(&samples);
                let (method, path) = sample.rest_route.split_once(' ').unwrap();
                let (parent_path, last_segment) = path.rsplit_once('/').unwrap();
                let last_segment = if fuzzer.rng.u8(..8) == 0 {
                    percent_encode(&fuzzer.mutate_bytes(last_segment.as_bytes()))
                } else {
                    last_segment.into()
                };
                let path = format!("{parent_path}/{last_segment}");
                let body = fuzzer.mutate_json_bytes(&sample.rest_body);
                let response = sidecar.call(method, &path, body).await;
                let has_error_message = response.json()["message"]
                    .as_str()
                    .is_some_and(|message| message.len() < 4096);
                let is_empty_ping = sample.rest_route == "POST /health" && response.status == 400;
                assert!(
                    response.status == 200 || has_error_message || is_empty_ping,
                    "{response:?}"
                );

                let message = fuzzer.mutate_bytes(&sample.grpc_message);
                let length = (message.len() as u32).to_be_bytes();
                let framed_message = [&[0][..], &length, &message].concat();
                call_raw_grpc(&client, sample.grpc_method, framed_message).await;
            }
            sidecar.send_command(FLUSH).await;
            run_commands(&sidecar, &[&format_set_label("after", 1), FLUSH]).await;
            assert!(
                !sidecar.output().contains("panicked"),
                "{}",
                sidecar.output()
            );
        }
    }
}

fn percent_encode(bytes: &[u8]) -> String {
    let escape = |byte: &u8| {
        if byte.is_ascii_alphanumeric() || b":?=%".contains(byte) {
            char::from(*byte).into()
        } else {
            format!("%{byte:02x}")
        }
    };
    bytes.iter().map(escape).collect::<Vec<String>>().concat()
}

#[tokio::test]
async fn mutated_files_are_loaded_or_rejected() {
    let valid_server =
        ApiServer::start(json!({"status": {"reservedUntil": "2026-01-02T03:04:05Z"}}))
            .await
            .stored();
    let yaml = serde_saphyr::to_string(&valid_server).unwrap();
    let file = tempfile::NamedTempFile::new().unwrap();
    for mut fuzzer in Fuzzer::rounds(40) {
        let contents = if fuzzer.rng.bool() {
            fuzzer.mutate_json_bytes(&valid_server)
        } else {
            fuzzer.mutate_bytes(yaml.as_bytes())
        };
        std::fs::write(&file, contents).unwrap();
        let output = CommandOutput::capture(
            build_command()
                .args(["--local", "-f"])
                .arg(file.path())
                .args(["--", "/bin/sh", "-c", ""]),
            "",
        )
        .await;
        if output.success {
            assert!(output.stderr.is_empty(), "{output:?}");
        } else {
            assert!(
                output.stderr.starts_with("error: cannot read"),
                "{output:?}"
            );
        }
    }
}
