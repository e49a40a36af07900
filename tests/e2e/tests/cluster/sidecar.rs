//! The sidecar against the real API server. The tests in `sdk-server/tests` use a mock API server.

use std::time::Duration;

use dromos_e2e::{
    GameClient, Namespace, Sidecar, assert_holds_for, build_allocation, build_fleet,
    build_game_server, build_podless_server, get_agones_binary_path, get_build_directory, get_name,
    get_state, merge_json, wait_until,
};
use serde_json::{Value, json};

use crate::support::broken_webhook::BrokenWebhook;

const SIDECAR_CONTAINER: &str = "agones-gameserver-sidecar";
const FLUSH_COMMAND: &str = "SDK POST /dromos/v1/flush";

/// Builds a server spec with a list and a counter, both named `rooms`.
fn build_capacity_spec() -> Value {
    json!({"lists": {"rooms": {"capacity": 20}}, "counters": {"rooms": {"capacity": 10}}})
}

async fn start_fleet_server(ns: &Namespace) -> (String, GameClient) {
    ns.create(&merge_json(
        build_fleet("f", 1, &["READY"]),
        json!({"spec": {"template": {"spec": build_capacity_spec()}}}),
    ))
    .await;
    let name = wait_until("a server", async || {
        let server = ns
            .game_servers()
            .list_by_label("agones.dev/fleet")
            .await
            .pop()?;
        Some(get_name(&server).to_owned())
    })
    .await;
    let game = GameClient::from_status(&ns.wait_for_state(&name, "Ready").await);
    (name, game)
}

#[tokio::test]
async fn default_role_allows_all_sdk_writes_with_and_without_fleet() {
    let ns = Namespace::new("sdk-writes").await;
    let standalone_server = merge_json(
        build_game_server("alone", &["READY"]),
        json!({"spec": build_capacity_spec()}),
    );
    let (game, fleet_server) =
        tokio::join!(ns.start_game(&standalone_server), start_fleet_server(&ns));
    for (name, game) in [("alone".into(), game), fleet_server] {
        let list = game
            .send_command(r#"SDK PATCH /lists/rooms {"capacity":30}"#)
            .await;
        assert_eq!(list, r#"{"name":"rooms","capacity":"30","values":[]}"#);
        let error = game
            .try_send_command(r#"SDK PATCH /lists/rooms {"capacity":1001}"#)
            .await
            .unwrap_err();
        assert!(error.contains("out of range"), "{error}");
        let commands = [
            "LABEL match 42\nANNOTATION match 42",
            FLUSH_COMMAND,
            concat!(
                r#"SDK POST /dromos/v1/metadata {"labels":{"empty":""},"#,
                r#""removeLabels":["match"],"removeAnnotations":["match"]}"#
            ),
            r#"SDK POST /lists/rooms:addValue {"value":"red"}"#,
            r#"SDK PATCH /counters/rooms {"countDiff":3,"capacity":5}"#,
            r#"SDK PUT /alpha/player/capacity {"count":2}"#,
            r#"SDK POST /alpha/player/connect {"playerID":"ann"}"#,
            "RESERVE 1",
            FLUSH_COMMAND,
        ];
        game.send_command(&commands.join("\n")).await;
        let server = ns.wait_for_state(&name, "Ready").await;
        let metadata = &server["metadata"];
        let status = &server["status"];
        assert_eq!(metadata["labels"]["agones.dev/sdk-empty"], "");
        assert!(
            !metadata["labels"].to_string().contains("sdk-match")
                && metadata["annotations"]["agones.dev/sdk-match"].is_null()
        );
        assert_eq!(
            status["lists"]["rooms"],
            json!({"capacity": 30, "values": ["red"]})
        );
        assert_eq!(
            status["counters"]["rooms"],
            json!({"capacity": 5, "count": 3})
        );
        assert_eq!(
            status["players"],
            json!({"capacity": 2, "count": 1, "ids": ["ann"]})
        );
        assert_eq!(status["reservedUntil"], Value::Null);
    }
}

#[tokio::test]
async fn conditional_ready_never_overrides_concurrent_allocation() {
    let ns = Namespace::new("sdk-reuse").await;
    let (name, game) = start_fleet_server(&ns).await;
    let selectors = json!([{"gameServerState": "Allocated"}, {"gameServerState": "Ready"}]);
    let increment_patch = json!({"spec": {
        "selectors": selectors,
        "counters": {"rooms": {"action": "Increment", "amount": 1}},
    }});
    let request = merge_json(build_allocation("f"), increment_patch);
    let allocate = async || {
        wait_until("an allocation", async || {
            get_state(&ns.create(&request).await) == "Allocated"
        })
        .await
    };
    allocate().await;
    let mut allocation_id = String::new();
    for round in 0..20 {
        let allocation = game
            .send_command(&format!(
                r#"SDK POST /dromos/v1/wait-for-allocation {{"id":"{allocation_id}"}}"#
            ))
            .await;
        allocation_id = serde_json::from_str::<Value>(&allocation).unwrap()["id"]
            .as_str()
            .unwrap()
            .into();
        let decrement_command = r#"SDK PATCH /v1beta1/counters/rooms {"countDiff":-1}"#;
        let delay_seconds = f64::from(round) * 0.002;
        let ready_command = format!(r#"SDK POST /dromos/v1/ready {{"id":"{allocation_id}"}}"#);
        let release_commands =
            format!("SLEEP {delay_seconds}\n{decrement_command}\n{ready_command}");
        let (release_result, ()) =
            tokio::join!(game.try_send_command(&release_commands), allocate());
        if let Err(error) = release_result {
            assert!(error.starts_with("409"), "{error}");
        }
        game.send_command(FLUSH_COMMAND).await;
        let server = ns.game_servers().get(&name).await;
        assert_eq!(
            (
                get_state(&server),
                &server["status"]["counters"]["rooms"]["count"]
            ),
            ("Allocated", &json!(1))
        );
    }
}

#[tokio::test]
async fn write_past_size_limit_is_rejected_and_full_server_can_shut_down() {
    let ns = Namespace::new("sdk-large").await;
    ns.create(&merge_json(
        build_podless_server("a"),
        json!({"spec": build_capacity_spec()}),
    ))
    .await;
    ns.wait_for_state("a", "Ready").await;
    let mut command = Sidecar::build_command(get_build_directory().join("sdk-server"));
    command
        .env("KUBECONFIG", ns.cluster.kubeconfig())
        .envs([("GAMESERVER_NAME", "a"), ("POD_NAMESPACE", &ns.name)]);
    let sidecar = Sidecar::start(&mut command).await;
    let add_value = async |value: &str| {
        sidecar
            .call(
                "POST",
                "/lists/rooms:addValue",
                json!({"value": value}).to_string(),
            )
            .await
    };
    let large_value = "x".repeat(1_250_000);
    add_value(&large_value).await.assert_success();
    sidecar
        .send_command("POST /dromos/v1/flush")
        .await
        .assert_success();
    // etcd would store the first value. The API server escapes the second to 300 kB, which etcd
    // would reject.
    for value in ["y".repeat(100_000), "<".repeat(50_000)] {
        let response = add_value(&value).await;
        assert!(response.assert_failure(400, 3).contains("too large"));
    }
    add_value("after").await.assert_success();
    sidecar
        .send_command("POST /dromos/v1/flush")
        .await
        .assert_success();
    assert!(
        ns.game_servers().get("a").await["status"]["lists"]["rooms"]["values"]
            == json!([large_value, "after"])
    );
    sidecar
        .send_command("POST /shutdown")
        .await
        .assert_success();
    ns.game_servers().wait_for_deletion("a").await;
}

#[tokio::test]
async fn pending_writes_survive_sigkill_of_sidecar() {
    let ns = Namespace::new_idle("sdk-journal").await;
    let game = ns
        .start_game(&merge_json(
            build_game_server("a", &["READY"]),
            json!({"spec": build_capacity_spec()}),
        ))
        .await;
    game.send_command(FLUSH_COMMAND).await;
    let webhook = BrokenWebhook::install(&ns, "Fail").await;
    let increment = r#"SDK PATCH /counters/rooms {"countDiff":3}"#;
    game.send_command(&["LABEL map harbor", increment, "ALLOCATE"].join("\n"))
        .await;
    restart_sidecar(&ns).await;
    assert_eq!(get_state(&ns.game_servers().get("a").await), "Ready");

    webhook.uninstall().await;
    wait_until("a Flush", async || {
        game.try_send_command(FLUSH_COMMAND).await.ok()
    })
    .await;
    let server = ns.game_servers().get("a").await;
    assert_eq!(get_state(&server), "Allocated");
    assert_eq!(server["metadata"]["labels"]["agones.dev/sdk-map"], "harbor");
    assert_eq!(server["status"]["counters"]["rooms"]["count"], 3);
}

/// Needs no cluster. It is in this suite so that its 60 s overlap with other long tests.
#[tokio::test]
async fn http2_ping_every_second_for_one_minute_causes_no_goaway() {
    let sidecar = Sidecar::start(
        Sidecar::build_command(get_build_directory().join("sdk-server")).arg("--local"),
    )
    .await;
    let socket = tokio::net::TcpStream::connect(("127.0.0.1", sidecar.grpc_port))
        .await
        .unwrap();
    let (requests, mut connection) = h2::client::handshake(socket).await.unwrap();
    let mut pings = connection.ping_pong().unwrap();
    tokio::spawn(connection);
    for _ in 0..60 {
        pings.ping(h2::Ping::opaque()).await.unwrap();
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
    requests.ready().await.expect("the sidecar sent GOAWAY");
}

/// Builds the server `a`, which becomes Unhealthy after about 6 s without health pings.
fn build_server_with_short_health_timeout(script: &[&str]) -> Value {
    merge_json(
        build_game_server("a", script),
        json!({"spec": {
            "health": {"periodSeconds": 3, "failureThreshold": 2, "initialDelaySeconds": 20},
        }}),
    )
}

/// Sends SIGKILL to the sidecar of server `a`, and waits until the next one has started.
async fn restart_sidecar(ns: &Namespace) {
    ns.cluster
        .send_signal(&ns.pods().get("a").await, Some(SIDECAR_CONTAINER), "KILL")
        .await;
    let has_restarted = |pod: &Value| {
        let sidecar = &pod["status"]["initContainerStatuses"][0];
        sidecar["restartCount"] == 1 && sidecar["started"] == true
    };
    ns.pods().wait_until("a", "restarted", has_restarted).await;
}

/// Kills the sidecar, and asserts that the server stays Allocated beyond its health timeout.
async fn assert_match_survives_sidecar_restart(ns: &Namespace) {
    restart_sidecar(ns).await;
    let is_allocated = async || get_state(&ns.game_servers().get("a").await) == "Allocated";
    assert_holds_for(
        Duration::from_secs(30),
        "the server to stay Allocated",
        is_allocated,
    )
    .await;
    assert_eq!(
        ns.pods().get("a").await["status"]["containerStatuses"][0]["restartCount"],
        0
    );
}

#[tokio::test]
async fn game_exit_while_sidecar_is_down_gives_write_dropped_event() {
    let ns = Namespace::new_idle("sdk-down").await;
    let game = ns.start_game(&build_game_server("a", &["READY"])).await;
    game.send_command(&format!("ALLOCATE\n{FLUSH_COMMAND}\nPINGS off"))
        .await;
    // The second restart is delayed by the kubelet's back-off.
    restart_sidecar(&ns).await;
    ns.cluster
        .send_signal(&ns.pods().get("a").await, Some(SIDECAR_CONTAINER), "KILL")
        .await;
    game.exchange_packet("EXIT 0", Duration::from_secs(1))
        .await
        .ok();
    let event = ns
        .wait_for_event("GameServer", "a", "while its sidecar was down")
        .await;
    assert_eq!(event["reason"], "WriteDropped");
}

#[tokio::test]
async fn match_survives_sidecar_restart_without_further_pings() {
    let ns = Namespace::new_idle("sdk-killed").await;
    let game = ns
        .start_game(&build_server_with_short_health_timeout(&["READY"]))
        .await;
    game.send_command(&format!("ALLOCATE\n{FLUSH_COMMAND}\nPINGS off"))
        .await;
    assert_match_survives_sidecar_restart(&ns).await;
    game.send_command(&format!("LABEL result won\n{FLUSH_COMMAND}"))
        .await;
    assert_eq!(
        ns.game_servers().get("a").await["metadata"]["labels"]["agones.dev/sdk-result"],
        "won"
    );
}

#[tokio::test]
#[ignore = "needs AGONES_BIN"]
async fn match_with_agones_go_sdk_survives_sidecar_restart() {
    let ns = Namespace::new_idle("sdk-killed-go").await;
    let image = "local/simple-game-server:dev";
    ns.cluster
        .build_image_from_binary(image, &get_agones_binary_path("simple-game-server"), &[])
        .await;
    let containers =
        json!({"spec": {"template": {"spec": {"containers": [{"name": "game", "image": image}]}}}});
    let game = ns
        .start_game(&merge_json(
            build_server_with_short_health_timeout(&[]),
            containers,
        ))
        .await;
    let send_packet = async |packet: &str| {
        wait_until("the game to respond", async || {
            game.exchange_packet(packet, Duration::from_secs(5)).await
        })
        .await
    };
    send_packet("ALLOCATE").await;
    ns.wait_for_state("a", "Allocated").await;
    // The Go SDK never reopens its health stream, and this game exits when a ping fails. Stopping
    // its pings simulates a game that logs the error and continues.
    send_packet("UNHEALTHY").await;
    assert_match_survives_sidecar_restart(&ns).await;
    send_packet("LABEL result won").await;
    ns.game_servers()
        .wait_until("a", "labelled", |server| {
            server["metadata"]["labels"]["agones.dev/sdk-result"] == "won"
        })
        .await;
}

#[tokio::test]
async fn missed_pings_before_ready_are_stored_with_the_back_off_annotation() {
    let ns = Namespace::new_idle("sdk-before-ready").await;
    let health = json!({"periodSeconds": 1, "failureThreshold": 1, "initialDelaySeconds": 1});
    ns.create(&merge_json(
        build_game_server("a", &["PINGS off"]),
        json!({"spec": {"health": health}}),
    ))
    .await;
    let server = ns.wait_for_state("a", "Unhealthy").await;
    let annotations = &server["metadata"]["annotations"];
    assert!(
        annotations["agones.dev/unhealthy-before-ready-at"].is_string(),
        "{annotations}"
    );
    // `dromos/sdk-receipt` shows that the sidecar made the write, so the admission policy accepts
    // it.
    assert!(
        annotations["dromos/sdk-receipt"].is_string(),
        "{annotations}"
    );
}
