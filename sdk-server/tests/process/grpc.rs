//! Every gRPC method, and the invalid requests that are specific to gRPC.

use bytes::Bytes;
use dromos_proto::well_known::FieldMask;
use dromos_proto::{alpha, beta, sdk, v1};
use dromos_test_support::{TEST_TIMEOUT, get_state};
use serde_json::json;
use tonic::Code;

use crate::support::*;

#[tokio::test]
async fn stable_and_dromos_services_run_full_match() {
    let (api, sidecar) = start_in_cluster().await;
    let mut stable_client = sdk::sdk_client::SdkClient::new(sidecar.connect_grpc().await);
    let mut dromos_client = v1::sdk_client::SdkClient::new(sidecar.connect_grpc().await);
    let build_pair = |key: &str| sdk::KeyValue {
        key: key.into(),
        value: "1".into(),
    };

    stable_client
        .health(futures::stream::iter([sdk::Empty {}; 3]))
        .await
        .unwrap();
    stable_client
        .reserve(sdk::Duration { seconds: 600 })
        .await
        .unwrap();
    stable_client.ready(sdk::Empty {}).await.unwrap();
    stable_client.set_label(build_pair("a")).await.unwrap();
    stable_client.set_annotation(build_pair("b")).await.unwrap();
    let result = stable_client.set_label(build_pair("a/b")).await;
    assert_eq!(result.unwrap_err().code(), Code::InvalidArgument);
    let update = v1::MetadataUpdate {
        labels: [("c".into(), "2".into())].into(),
        remove_labels: vec!["a".into()],
        ..Default::default()
    };
    dromos_client.update_metadata(update).await.unwrap();
    dromos_client.flush(v1::Empty {}).await.unwrap();
    assert_eq!(
        api.stored()["metadata"]["labels"],
        json!({"islocal": "true", "agones.dev/sdk-c": "2"})
    );
    assert_eq!(
        api.stored()["metadata"]["annotations"]["agones.dev/sdk-b"],
        "1"
    );
    let server = stable_client.get_game_server(sdk::Empty {}).await.unwrap();
    assert_eq!(json!(server.get_ref()), sidecar.get_game_server().await);

    stable_client.allocate(sdk::Empty {}).await.unwrap();
    let id = dromos_client
        .wait_for_allocation(v1::SeenAllocation::default())
        .await
        .unwrap()
        .into_inner()
        .id;
    let result = dromos_client
        .ready_if_seen(v1::SeenAllocation::default())
        .await;
    assert_eq!(result.unwrap_err().code(), Code::Aborted);
    dromos_client
        .ready_if_seen(v1::SeenAllocation { id })
        .await
        .unwrap();
    let mut local_client = v1::local_client::LocalClient::new(sidecar.connect_grpc().await);
    let result = local_client.allocate(v1::LocalAllocation::default()).await;
    assert_eq!(result.unwrap_err().code(), Code::Unimplemented);
    stable_client.shutdown(sdk::Empty {}).await.unwrap();
    api.wait_for_state("Shutdown").await;
    assert_eq!(
        api.state().list_states(),
        [
            "Ready",
            "Reserved",
            "Ready",
            "Allocated",
            "Ready",
            "Shutdown"
        ]
    );
}

#[tokio::test]
async fn player_methods_track_connections() {
    let sidecar = start_local().await;
    let mut client = alpha::sdk_client::SdkClient::new(sidecar.connect_grpc().await);
    let build_player_id = || alpha::PlayerId {
        player_id: "ann".into(),
    };
    client
        .set_player_capacity(alpha::Count { count: 2 })
        .await
        .unwrap();
    let response = client.player_connect(build_player_id()).await;
    assert!(response.unwrap().into_inner().bool);
    let response = client.is_player_connected(build_player_id()).await;
    assert!(response.unwrap().into_inner().bool);
    let response = client.get_player_capacity(alpha::Empty {}).await;
    assert_eq!(response.unwrap().into_inner().count, 2);
    let response = client.get_connected_players(alpha::Empty {}).await;
    assert_eq!(response.unwrap().into_inner().list, ["ann"]);
    let response = client.player_disconnect(build_player_id()).await;
    assert!(response.unwrap().into_inner().bool);
    let response = client.get_player_count(alpha::Empty {}).await;
    assert_eq!(response.unwrap().into_inner().count, 0);
}

#[tokio::test]
async fn beta_service_updates_counters_and_lists() {
    let sidecar = start_local().await;
    let mut client = beta::sdk_client::SdkClient::new(sidecar.connect_grpc().await);

    let change = beta::CounterUpdateRequest {
        name: "rooms".into(),
        count: Some(0.into()),
        ..Default::default()
    };
    client
        .update_counter(beta::UpdateCounterRequest {
            counter_update_request: Some(change),
        })
        .await
        .unwrap();
    let rooms = client
        .get_counter(beta::GetCounterRequest {
            name: "rooms".into(),
        })
        .await
        .unwrap()
        .into_inner();
    assert_eq!(rooms.count, 0);
    assert_eq!(rooms.capacity, 10);
    let status = client
        .update_counter(beta::UpdateCounterRequest::default())
        .await
        .unwrap_err();
    assert!(
        status.code() == Code::Unknown && status.message().starts_with("invalid argument"),
        "{status}"
    );

    client
        .add_list_value(beta::AddListValueRequest {
            name: "players".into(),
            value: "a".into(),
        })
        .await
        .unwrap();
    client
        .remove_list_value(beta::RemoveListValueRequest {
            name: "players".into(),
            value: "test0".into(),
        })
        .await
        .unwrap();
    let build_update = |path: Option<&str>| beta::UpdateListRequest {
        list: Some(beta::List {
            name: "players".into(),
            capacity: 5,
            values: Vec::new(),
        }),
        update_mask: path.map(|path| FieldMask {
            paths: vec![path.into()],
        }),
    };
    for invalid_path in [None, Some("size")] {
        let result = client.update_list(build_update(invalid_path)).await;
        assert!(
            result
                .unwrap_err()
                .message()
                .starts_with("invalid argument")
        );
    }
    client
        .update_list(build_update(Some("capacity")))
        .await
        .unwrap();
    let list = client
        .get_list(beta::GetListRequest {
            name: "players".into(),
        })
        .await
        .unwrap()
        .into_inner();
    assert_eq!(
        json!(list),
        json!({"name": "players", "capacity": "5", "values": ["test1", "test2", "a"]})
    );
}

#[tokio::test]
async fn malformed_call_fails_without_closing_connection() {
    let sidecar = start_local().await;
    let (client, _) = connect_http2(&sidecar).await;
    let cases: [(&str, &[u8], Code); 7] = [
        ("Nothing", &[0, 0, 0, 0, 0], Code::Unimplemented),
        ("Shutdown", &[], Code::Internal),
        ("Shutdown", &[0, 0, 0, 0, 9, 1], Code::Internal),
        ("Shutdown", &[1, 0, 0, 0, 0], Code::Internal),
        ("Shutdown", &[0, 255, 255, 255, 255], Code::Internal),
        (
            "SetLabel",
            &[0, 0, 0, 0, 3, 10, 1, 255],
            Code::InvalidArgument,
        ),
        ("Allocate", &[0, 0, 0, 0, 0], Code::Ok),
    ];
    for (method, body, code) in cases {
        let status = call_raw_grpc(
            &client,
            &format!("agones.dev.sdk.SDK/{method}"),
            body.into(),
        )
        .await;
        assert_eq!(status.code(), code, "{method} {body:?}: {status}");
    }
    assert_eq!(get_state(&sidecar.get_game_server().await), "Allocated");
}

#[tokio::test]
async fn connection_survives_many_pings_and_cancelled_calls() {
    let sidecar = start_local().await;
    let (client, mut ping_pong) = connect_http2(&sidecar).await;
    for _ in 0..300 {
        ping_pong.ping(h2::Ping::opaque()).await.unwrap();
        // Dropping the stream cancels the call.
        let stream = open_grpc_stream(&client, "agones.dev.sdk.SDK/WatchGameServer").await;
        drop(stream);
    }
    assert_eq!(
        call_raw_grpc(&client, "agones.dev.sdk.SDK/Health", vec![0; 5 * 30_000])
            .await
            .code(),
        Code::Ok
    );
}

#[tokio::test]
async fn unknown_streaming_method_fails_while_the_request_is_open() {
    let sidecar = start_local().await;
    let (client, _) = connect_http2(&sidecar).await;
    for method in [
        "grpc.reflection.v1.ServerReflection/ServerReflectionInfo",
        "agones.dev.sdk.SDK/Unknown",
    ] {
        let (response, mut stream) = open_grpc_stream(&client, method).await;
        stream
            .send_data(Bytes::from_static(&[0; 5]), false)
            .unwrap();
        let response = tokio::time::timeout(TEST_TIMEOUT, response)
            .await
            .expect("the call fails before its request ends")
            .unwrap();
        assert_eq!(
            tonic::Status::from_header_map(response.headers())
                .unwrap()
                .code(),
            Code::Unimplemented
        );
    }
}
