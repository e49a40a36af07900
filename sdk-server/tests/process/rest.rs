//! The exact responses of the REST port.

use dromos_test_support::{Sidecar, get_string, wait_until};
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::support::*;

/// Runs `script` in local mode and in a cluster. Each request is followed by a line
/// `=> status body`. A body that ends in `…` is matched as a prefix.
async fn assert_responses(script: &str) {
    let lines: Vec<&str> = script.trim().lines().map(str::trim).collect();
    assert!(
        lines.len().is_multiple_of(2),
        "each request needs a result line"
    );
    let (_api, cluster_sidecar) = start_in_cluster().await;
    for sidecar in [start_local().await, cluster_sidecar] {
        for [request, result_line] in lines.as_chunks().0 {
            let expected = result_line.strip_prefix("=> ").unwrap();
            let response = sidecar.send_command(request).await;
            let actual = format!("{} {}", response.status, response.body);
            match expected.strip_suffix('…') {
                Some(prefix) => assert!(actual.starts_with(prefix), "{request}: {actual}"),
                None => assert_eq!(actual.trim_end(), expected, "{request}"),
            }
        }
    }
}

#[tokio::test]
async fn default_server_has_every_field_with_int64_as_string() {
    let sidecar = start_local().await;
    let response = sidecar.send("GET", "/gameserver", "{}").await.unwrap();
    assert_eq!(response.headers()["content-type"], "application/json");
    let server = sidecar.get_game_server().await;
    let creation_timestamp = get_string(&server, "/object_meta/creation_timestamp");
    assert!(
        (jiff::Timestamp::now().as_second() - creation_timestamp.parse::<i64>().unwrap()).abs()
            < 600
    );
    let expected = json!({
        "object_meta": {
            "name": "local", "namespace": "default", "uid": "1234",
            "resource_version": "v1", "generation": "1",
            "creation_timestamp": creation_timestamp, "deletion_timestamp": "0",
            "annotations": {"annotation": "true"}, "labels": {"islocal": "true"},
        },
        "spec": {"health": {
            "disabled": false, "period_seconds": 3, "failure_threshold": 5,
            "initial_delay_seconds": 10,
        }},
        "status": {
            "state": "Ready", "address": "127.0.0.1", "addresses": [],
            "ports": [{"name": "default", "port": 7777}],
            "players": {"count": "0", "capacity": "0", "ids": []},
            "counters": {"rooms": {"count": "1", "capacity": "10"}},
            "lists": {"players": {"capacity": "100", "values": ["test0", "test1", "test2"]}},
        },
    });
    assert_eq!(server, expected);
}

#[tokio::test]
async fn unset_fields_are_null_or_empty() {
    let null_status = json!({
        "state": "Scheduled", "address": null, "ports": null,
        "players": null, "counters": null, "lists": null,
    });
    let api = ApiServer::start(json!({"status": null_status})).await;
    let server = Sidecar::start(&mut api.build_sidecar_command())
        .await
        .get_game_server()
        .await;
    let expected = json!({
        "state": "Scheduled", "address": "", "addresses": [], "ports": [],
        "players": null, "counters": {}, "lists": {},
    });
    assert_eq!(server["status"], expected);
}

#[tokio::test]
async fn state_and_health_routes_return_exact_responses() {
    assert_responses(
        r#"
        POST /reserve {"seconds":"600"}
            => 200 {}
        POST /reserve
            => 200 {}
        POST /ready {"unknown":[1]}
            => 200 {}
        POST /allocate {}
            => 200 {}
        POST /health {}
            => 200 {}
        POST /health {}{} {"a":1}
            => 200 {}
        POST /health
            => 400
        POST /health {}{
            => 400 {"code":3,…
        POST /shutdown
            => 200 {}
        "#,
    )
    .await;
}

#[tokio::test]
async fn counter_routes_return_exact_responses() {
    assert_responses(
        r#"
        GET /v1beta1/counters/rooms {}
            => 200 {"name":"rooms","count":"1","capacity":"10"}
        PATCH /v1beta1/counters/rooms {"countDiff":"9","name":"other"}
            => 200 {"name":"rooms","count":"10","capacity":"10"}
        PATCH /v1beta1/counters/rooms {"countDiff":1}
            => 500 {"code":2,"message":"out of range…
        PATCH /v1beta1/counters/rooms {"capacity":4.0}
            => 200 {"name":"rooms","count":"4","capacity":"4"}
        PATCH /v1beta1/counters/rooms {"capacity":9,"count":0,"countDiff":7}
            => 200 {"name":"rooms","count":"7","capacity":"9"}
        PATCH /v1beta1/counters/rooms {"capacity":2,"count":3}
            => 500 {"code":2,"message":"out of range…
        PATCH /v1beta1/counters/rooms {"capacity":-1}
            => 500 {"code":2,"message":"out of range…
        PATCH /v1beta1/counters/rooms {"countDiff":"9223372036854775807"}
            => 500 {"code":2,"message":"out of range…
        PATCH /v1beta1/counters/rooms {"count":null}
            => 500 {"code":2,"message":"invalid argument…
        GET /v1beta1/counters/rooms
            => 200 {"name":"rooms","count":"7","capacity":"9"}
        GET /v1beta1/counters/a%20b
            => 500 {"code":2,"message":"counter not found: a b","details":[]}
        PATCH /v1beta1/counters/none {"count":1}
            => 500 {"code":2,"message":"counter not found…
        "#,
    )
    .await;
}

#[tokio::test]
async fn list_routes_return_exact_responses() {
    assert_responses(
        r#"
        POST /v1beta1/lists/players:removeValue {"value":"test1"}
            => 200 {"name":"players","capacity":"100","values":["test0","test2"]}
        POST /v1beta1/lists/players:removeValue {"value":"test1"}
            => 500 {"code":2,"message":"not found…
        POST /v1beta1/lists/players:addValue {"value":"é\"\n"}
            => 200 {"name":"players","capacity":"100","values":["test0","test2","é\"\n"]}
        POST /v1beta1/lists/players:addValue {"value":"test0"}
            => 500 {"code":2,"message":"already exists…
        PATCH /v1beta1/lists/players {"values":["new","test2","new","test0"]}
            => 200 {"name":"players","capacity":"100","values":["test0","test2","new"]}
        PATCH /v1beta1/lists/players {"capacity":"2"}
            => 200 {"name":"players","capacity":"2","values":["test0","test2"]}
        POST /v1beta1/lists/players:addValue {"value":"test0"}
            => 500 {"code":2,"message":"out of range…
        PATCH /v1beta1/lists/players {"capacity":1001}
            => 500 {"code":2,"message":"out of range…
        PATCH /v1beta1/lists/players {"size":1}
            => 400 {"code":3,"message":"a list has no field \"size\"…
        PATCH /v1beta1/lists/players?update_mask=capacity {"capacity":1000,"values":[]}
            => 200 {"name":"players","capacity":"1000","values":["test0","test2"]}
        PATCH /v1beta1/lists/players {"values":[]}
            => 200 {"name":"players","capacity":"1000","values":[]}
        GET /v1beta1/lists/none
            => 500 {"code":2,"message":"list not found…
        POST /v1beta1/lists/none:addValue {}
            => 500 {"code":2,"message":"list not found…
        PATCH /v1beta1/lists/none {"capacity":1}
            => 500 {"code":2,"message":"not found…
        "#,
    )
    .await;
}

#[tokio::test]
async fn player_routes_return_exact_responses() {
    assert_responses(
        r#"
        POST /alpha/player/connect {"playerID":"a"}
            => 500 {"code":2,"message":"players are already at capacity","details":[]}
        PUT /alpha/player/capacity {"count":2}
            => 200 {}
        POST /alpha/player/connect {"playerID":"a/b c"}
            => 200 {"bool":true}
        POST /alpha/player/connect {"playerID":"a/b c"}
            => 200 {"bool":false}
        POST /alpha/player/connect {"playerID":"d"}
            => 200 {"bool":true}
        PUT /alpha/player/capacity {"count":"1"}
            => 200 {}
        GET /alpha/player/capacity
            => 200 {"count":"1"}
        GET /alpha/player/count
            => 200 {"count":"2"}
        GET /alpha/player/connected
            => 200 {"list":["a/b c","d"]}
        GET /alpha/player/connected/a%2Fb%20c
            => 200 {"bool":true}
        POST /alpha/player/disconnect {"playerID":"d"}
            => 200 {"bool":true}
        POST /alpha/player/disconnect {"playerID":"d"}
            => 200 {"bool":false}
        GET /alpha/player/connected/d
            => 200 {"bool":false}
        PUT /alpha/player/capacity {"count":-1}
            => 500 {"code":2,"message":"out of range…
        "#,
    )
    .await;
}

#[tokio::test]
async fn invalid_input_names_its_cause_and_affects_no_later_call() {
    assert_responses(
        r#"
        GET /nothing
            => 404 {"code":5,"message":"Not Found","details":[]}
        GET /ready
            => 501 {"code":12,"message":"Method Not Allowed","details":[]}
        POST /watch/gameserver
            => 501 {"code":12,…
        POST /ready {
            => 400 {"code":3,"message":"cannot read the body: …
        POST /ready []
            => 400 {"code":3,"message":"cannot read the body: it is not a JSON object","details":[]}
        POST /reserve {"seconds":1.5}
            => 400 {"code":3,"message":"cannot read the body: seconds: invalid value…
        POST /reserve {"seconds":"9223372036854775808"}
            => 400 {"code":3,"message":"cannot read the body: seconds…
        PUT /metadata/label {"key":5}
            => 400 {"code":3,"message":"cannot read the body: key: invalid type…
        PUT /metadata/label {}
            => 400 {"code":3,"message":"invalid label key \"\"…
        PUT /metadata/label {"key":"a","value":"b c"}
            => 400 {"code":3,"message":"invalid label value \"b c\"…
        GET /v1beta1/lists/%FF
            => 400 {"code":3,"message":"the name in the path is not UTF-8","details":[]}
        POST /dromos/v1/metadata {"labels":{"a":"1"},"removeLabels":["a"]}
            => 400 {"code":3,"message":"label key \"a\" is both…
        POST /reserve {"seconds":"9223372036854775807"}
            => 200 {}
        PUT /metadata/label {"key":"a","value":"b"}
            => 200 {}
        POST /dromos/v1/flush
            => 200 {"journaled":false}
        "#,
    )
    .await;
}

#[tokio::test]
async fn body_may_have_byte_order_mark_or_trailing_nul() {
    let sidecar = start_local().await;
    sidecar
        .call(
            "PUT",
            "/metadata/label",
            "\u{feff}{\"key\":\"a\",\"value\":\"1\"}\r\n",
        )
        .await
        .assert_success();
    sidecar
        .call(
            "PUT",
            "/metadata/label",
            "{\"key\":\"b\",\"value\":\"2\"}\0",
        )
        .await
        .assert_success();
    let labels = &sidecar.get_game_server().await["object_meta"]["labels"];
    assert_eq!(
        [&labels["agones.dev/sdk-a"], &labels["agones.dev/sdk-b"]],
        ["1", "2"]
    );
}

#[tokio::test]
async fn call_takes_effect_when_client_disconnects_without_reading() {
    let (api, sidecar) = start_in_cluster().await;
    for round in 0..20 {
        let body = json!({"key": format!("k{round}"), "value": "v"}).to_string();
        let mut socket = TcpStream::connect(("127.0.0.1", sidecar.http_port))
            .await
            .unwrap();
        let request = format!(
            "PUT /metadata/label HTTP/1.1\r\nContent-Length: {}\r\n\r\n{body}",
            body.len()
        );
        socket.write_all(request.as_bytes()).await.unwrap();
    }
    wait_until("all labels", async || api.count_labels() == 21).await;
}

#[tokio::test]
async fn non_http_input_fails_on_both_ports() {
    let sidecar = start_local().await;
    for port in [sidecar.http_port, sidecar.grpc_port] {
        let mut socket = TcpStream::connect(("127.0.0.1", port)).await.unwrap();
        socket
            .write_all(b"\x16\x03\x01 this is not a request at all\r\n\r\n")
            .await
            .unwrap();
        let mut response = Vec::new();
        let _ = socket.read_to_end(&mut response).await;
        assert_eq!(
            response.starts_with(b"HTTP/1.1 400"),
            port == sidecar.http_port
        );
    }
    sidecar.get_game_server().await;
}

#[tokio::test]
async fn local_and_cluster_modes_return_equal_responses() {
    for seed in 0..2 {
        let local_sidecar = start_local().await;
        let (_api, cluster_sidecar) = start_in_cluster().await;
        let mut rng = fastrand::Rng::with_seed(seed);
        for step in 0..300 {
            let call = if step % 50 == 49 {
                FLUSH.into()
            } else {
                generate_command(&mut rng)
            };
            assert_eq!(
                local_sidecar.send_command(&call).await,
                cluster_sidecar.send_command(&call).await,
                "seed {seed}, step {step}: {call}"
            );
        }
        let local_server = local_sidecar.get_game_server().await;
        let cluster_server = cluster_sidecar.get_game_server().await;
        assert_eq!(
            local_server["status"], cluster_server["status"],
            "seed {seed}"
        );
        assert_eq!(
            local_server["object_meta"]["labels"], cluster_server["object_meta"]["labels"],
            "seed {seed}"
        );
    }
}
