//! Counters and lists on the stable service, which shares its implementation with the beta service.

use dromos_proto::well_known::FieldMask;
use dromos_proto::{beta, sdk};
use dromos_test_support::Sidecar;
use serde_json::json;
use tonic::Code;

use crate::support::*;

const CLUSTER_PREFIX: &str = "agones.dev/agones/pkg/sdkserver.SDKServer: ";
const LOCAL_PREFIX: &str = "agones.dev/agones/pkg/sdkserver.LocalSDKServer: ";

#[tokio::test]
async fn grpc_methods_share_pending_writes_with_beta() {
    let (api, sidecar) = start_in_cluster().await;
    api.update(|state| state.blocks_writes = true);
    let mut client = sdk::sdk_client::SdkClient::new(sidecar.connect_grpc().await);
    let mut beta_client = beta::sdk_client::SdkClient::new(sidecar.connect_grpc().await);

    let change = sdk::CounterUpdateRequest {
        name: "rooms".into(),
        count_diff: 2,
        ..Default::default()
    };
    client
        .update_counter(sdk::UpdateCounterRequest {
            counter_update_request: Some(change),
        })
        .await
        .unwrap();
    let beta_counter = beta_client
        .get_counter(beta::GetCounterRequest {
            name: "rooms".into(),
        })
        .await
        .unwrap();
    assert_eq!(beta_counter.get_ref().count, 3);
    let counter = client
        .get_counter(sdk::GetCounterRequest {
            name: "rooms".into(),
        })
        .await
        .unwrap();
    assert_eq!(json!(counter.get_ref()), json!(beta_counter.get_ref()));

    beta_client
        .add_list_value(beta::AddListValueRequest {
            name: "players".into(),
            value: "a".into(),
        })
        .await
        .unwrap();
    client
        .add_list_value(sdk::AddListValueRequest {
            name: "players".into(),
            value: "b".into(),
        })
        .await
        .unwrap();
    let removal = sdk::RemoveListValueRequest {
        name: "players".into(),
        value: "test0".into(),
    };
    client.remove_list_value(removal).await.unwrap();
    let update = sdk::UpdateListRequest {
        list: Some(sdk::List {
            name: "players".into(),
            capacity: 5,
            values: Vec::new(),
        }),
        update_mask: Some(FieldMask {
            paths: vec!["capacity".into()],
        }),
    };
    client.update_list(update).await.unwrap();
    let list = client
        .get_list(sdk::GetListRequest {
            name: "players".into(),
        })
        .await
        .unwrap()
        .into_inner();
    assert_eq!(list.values, ["test1", "test2", "a", "b"]);

    api.update(|state| state.blocks_writes = false);
    run_command(&sidecar, FLUSH).await;
    assert_eq!(api.state().room_count(), 3);
    assert_eq!(
        api.stored()["status"]["lists"]["players"],
        json!({"capacity": 5, "values": list.values})
    );
}

#[tokio::test]
async fn rest_responses_equal_beta_responses_except_for_error_prefix() {
    let stable_sidecar = start_local().await;
    let beta_sidecar = start_local().await;
    let mut rng = fastrand::Rng::with_seed(0);
    for _ in 0..400 {
        let beta_call = generate_command(&mut rng);
        let stable_call = beta_call.replace("/v1beta1", "");
        let mut response = stable_sidecar.send_command(&stable_call).await;
        response.body = response.body.replace(LOCAL_PREFIX, "");
        assert_eq!(
            response,
            beta_sidecar.send_command(&beta_call).await,
            "{stable_call}"
        );
    }
}

#[tokio::test]
async fn rest_paths_decode_percent_encoded_keys() {
    let key = "red team/é:addValue?%+";
    let encoded_key = "red%20team%2F%C3%A9%3AaddValue%3F%25%2B";
    let api =
        ApiServer::start(json!({"status": {"counters": {key: {}}, "lists": {key: {}}}})).await;
    let sidecar = Sidecar::start(&mut api.build_sidecar_command()).await;
    for call in [
        r#"PATCH /counters/KEY {"countDiff":"2"}"#,
        "GET /counters/KEY {}",
        r#"PATCH /lists/KEY {"capacity":"4"}"#,
        r#"POST /lists/KEY:addValue {"value":"a"}"#,
        r#"POST /lists/KEY%3AaddValue {"value":"b"}"#,
        r#"POST /lists/KEY:removeValue {"value":"a"}"#,
        "GET /lists/KEY {}",
    ] {
        let response = sidecar
            .send_command(&call.replace("KEY", encoded_key))
            .await;
        assert_eq!(response.assert_success()["name"], key, "{call}");
    }
    run_command(&sidecar, FLUSH).await;
    let status = &api.stored()["status"];
    assert_eq!(status["counters"][key]["count"], 2);
    assert_eq!(
        status["lists"][key],
        json!({"capacity": 4, "values": ["b"]})
    );
}

#[tokio::test]
async fn errors_have_agones_prefix() {
    let (_api, cluster_sidecar) = start_in_cluster().await;
    let local_sidecar = start_local().await;
    for (sidecar, prefix) in [
        (&cluster_sidecar, CLUSTER_PREFIX),
        (&local_sidecar, LOCAL_PREFIX),
    ] {
        let expected = format!("{prefix}counter not found: absent");
        let response = sidecar.send_command("GET /counters/absent").await;
        assert_eq!(response.assert_failure(500, 2), expected);
        let mut client = sdk::sdk_client::SdkClient::new(sidecar.connect_grpc().await);
        let status = client
            .get_counter(sdk::GetCounterRequest {
                name: "absent".into(),
            })
            .await
            .unwrap_err();
        assert_eq!(status.code(), Code::Unknown);
        assert_eq!(status.message(), expected.as_str());
    }
    let removal = r#"POST /lists/players:removeValue {"value":"a"}"#;
    let response = cluster_sidecar.send_command(removal).await;
    assert_eq!(
        response.assert_failure(500, 2),
        "not found: value a not in list players"
    );
    let response = local_sidecar.send_command(removal).await;
    let message = response.assert_failure(500, 2);
    assert!(message.starts_with(LOCAL_PREFIX), "{message}");
}
