//! The takeover and rollback in docs/moving-from-agones.md, against the Agones that `AGONES_SOURCE`
//! and `AGONES_BIN` name.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use dromos_e2e::{
    Cluster, GameClient, Namespace, System, assert_holds_for, build_allocation, build_autoscaler,
    build_buffer_policy, build_fleet, build_game_server, get_name, get_state, get_string,
    merge_json, read_agones_minor_version, wait_until,
};
use serde_json::{Value, json};

use crate::common::{
    deploy_chart, get_pod_identity, get_system_resources, run_helm, start_cluster,
};
use crate::matchmaker::{ALLOCATOR_IP, Matchmaker};
use crate::workload::{assert_echo, run_with_workload, start_podless_server};

#[tokio::test]
#[ignore = "needs AGONES_SOURCE and AGONES_BIN"]
async fn takeover_and_rollback_preserve_matches_with_native_sidecars() {
    verify_takeover_and_rollback(true).await;
}

#[tokio::test]
#[ignore = "needs AGONES_SOURCE and AGONES_BIN"]
async fn takeover_and_rollback_preserve_matches_with_plain_sidecars() {
    verify_takeover_and_rollback(false).await;
}

/// Agones 1.63 removes player tracking, and exits if its feature gate is set.
fn agones_has_player_tracking() -> bool {
    read_agones_minor_version() < 63
}

async fn verify_takeover_and_rollback(has_native_sidecars: bool) {
    let mut gates = format!("SidecarContainers={has_native_sidecars}");
    if agones_has_player_tracking() {
        gates.push_str("&PlayerTracking=true");
    }
    let cluster = start_cluster().await;
    // Agones puts only a load balancer's address in the allocator's certificate.
    let service = json!({
        "serviceType": "LoadBalancer",
        "clusterIP": ALLOCATOR_IP,
        "loadBalancerIP": ALLOCATOR_IP,
    });
    let values = json!({
        "agones": {"featureGates": gates, "allocator": {"replicas": 1, "service": service}},
    });
    cluster.install(System::Agones, values).await;
    let ns = cluster.default_namespace();
    let mut matchmaker = Matchmaker::with_default_certificates(&cluster).await;
    matchmaker.0.server_name = ALLOCATOR_IP.into();
    create_fleets(&ns).await;
    let agones_game = start_match(&ns, &matchmaker).await;
    let shutdown_game = ns
        .start_game(&build_game_server("ending", &["READY"]))
        .await;
    let crashing_game = ns
        .start_game(&build_game_server("crashing", &["READY"]))
        .await;
    ns.create(&build_game_server("never-ready", &[])).await;
    let never_ready_game =
        GameClient::from_status(&ns.wait_for_state("never-ready", "Scheduled").await);

    let no_values = json!({});
    let take_over = deploy_chart(&cluster, "agones", "--reset-then-reuse-values", &no_values);
    verify_no_disruption(&ns, &matchmaker, &[agones_game], "the takeover", take_over).await;
    assert_eq!(get_controller_image(&cluster).await, "local/dromos:dev");
    verify_sdk_writes(&ns, agones_game, "dromos").await;
    shutdown_game.send_command("SHUTDOWN").await;
    ns.game_servers().wait_for_deletion("ending").await;
    crashing_game
        .exchange_packet("EXIT 1", Duration::from_millis(100))
        .await
        .ok();
    ns.wait_for_state("crashing", "Unhealthy").await;
    ns.game_servers().delete("crashing").await;
    ns.game_servers().wait_for_deletion("crashing").await;
    verify_failure_before_ready(&ns, never_ready_game, has_native_sidecars).await;

    // The first new match gets a server that Agones created, and the second one that Dromos
    // created.
    let matches = [
        agones_game,
        start_match(&ns, &matchmaker).await,
        start_match(&ns, &matchmaker).await,
    ];
    let dromos_game = ns
        .start_game(&merge_json(
            build_game_server("dromos-game", &["READY"]),
            json!({"spec": build_server_spec(true)}),
        ))
        .await;
    dromos_game.send_command("ALLOCATE").await;
    let server = ns.wait_for_state("dromos-game", "Allocated").await;
    assert_eq!(server["status"]["players"]["capacity"], 8);
    let all_games = [&matches[..], &[dromos_game]].concat();
    let roll_back = async {
        run_helm(&cluster, "rollback agones 1 --wait")
            .await
            .assert_success();
    };
    verify_no_disruption(&ns, &matchmaker, &all_games, "the rollback", roll_back).await;
    assert_eq!(
        get_controller_image(&cluster).await,
        "local/agones-controller:dev"
    );
    let server = ns.game_servers().get("dromos-game").await;
    assert_eq!(
        server["status"]["players"].is_object(),
        agones_has_player_tracking(),
        "{server}"
    );
    verify_sdk_writes(&ns, agones_game, "agones").await;
    verify_sdk_writes(&ns, dromos_game, "agones").await;
    start_match(&ns, &matchmaker).await;
    dromos_game.send_command("SHUTDOWN").await;
    ns.game_servers().wait_for_deletion("dromos-game").await;
}

/// Agones's sidecar reports missed health pings under Dromos's admission policy. From 1.63 a native
/// sidecar also adds an annotation.
async fn verify_failure_before_ready(ns: &Namespace, game: GameClient, has_native_sidecar: bool) {
    game.send_command("PINGS off").await;
    let server = ns.wait_for_state("never-ready", "Unhealthy").await;
    if has_native_sidecar && read_agones_minor_version() >= 63 {
        assert!(
            server["metadata"]["annotations"]["agones.dev/unhealthy-before-ready-at"].is_string(),
            "{server}"
        );
    }
    ns.game_servers().delete("never-ready").await;
    ns.game_servers().wait_for_deletion("never-ready").await;
}

fn build_server_spec(has_players: bool) -> Value {
    let mut spec =
        json!({"counters": {"rooms": {"capacity": 9}}, "lists": {"maps": {"values": ["harbor"]}}});
    if has_players {
        spec["players"] = json!({"initialCapacity": 8});
    }
    spec
}

/// Creates two Fleets: `scaled` has an autoscaler, and `fixed` has a template with several
/// equivalent serializations.
async fn create_fleets(ns: &Namespace) {
    let build_fleet_with_template = |name, template: Value| {
        merge_json(
            build_fleet(name, 1, &["READY"]),
            json!({"spec": {"template": template}}),
        )
    };
    let spec = build_server_spec(agones_has_player_tracking());
    ns.create(&build_fleet_with_template(
        "scaled",
        json!({"metadata": {"labels": {"mode": "duel"}}, "spec": spec}),
    ))
    .await;
    ns.create(&build_autoscaler("scaled", build_buffer_policy(1, 10), 1))
        .await;
    let mut fixed = build_fleet_with_template(
        "fixed",
        json!({"spec": {"health": {"periodSeconds": 10}, "sdkServer": {}}}),
    );
    let pod = &mut fixed["spec"]["template"]["spec"]["template"]["spec"];
    pod["containers"][0]["resources"] =
        json!({"requests": {"cpu": "0.02", "memory": "1024Ki"}, "limits": {}});
    pod["nodeSelector"] = json!({});
    ns.create(&fixed).await;
}

/// Allocates from the autoscaled Fleet, and waits until its buffer is full again.
async fn start_match(ns: &Namespace, matchmaker: &Matchmaker) -> GameClient {
    let labels = json!({"agones.dev/fleet": "scaled"});
    let name = wait_until("an allocation", async || {
        matchmaker.allocate(&ns.name, labels.clone()).await
    })
    .await;
    wait_until("each Fleet to have a Ready server", async || {
        let servers = ns.game_servers().list_by_label("agones.dev/fleet").await;
        let fleets_with_ready_server: BTreeSet<&str> = servers
            .iter()
            .filter(|server| get_state(server) == "Ready")
            .map(|server| get_string(server, "/metadata/labels/agones.dev~1fleet"))
            .collect();
        fleets_with_ready_server.len() == 2
    })
    .await;
    GameClient::from_status(&ns.game_servers().get(&name).await)
}

/// Runs `change`, and asserts that `games` respond to every packet and that no object is replaced.
/// Prints how long allocations failed.
async fn verify_no_disruption(
    ns: &Namespace,
    matchmaker: &Matchmaker,
    games: &[GameClient],
    description: &str,
    change: impl Future<Output = ()>,
) {
    let is_running = |pod: &Value| get_string(pod, "/status/phase") == "Running";
    wait_until("the Pods to run", async || {
        ns.pods().list().await.iter().all(is_running)
    })
    .await;
    let initial_snapshot = take_snapshot(ns).await;
    let change = async {
        change.await;
        ns.cluster.wait_for_system_ready().await;
        // Only the leader makes this server Ready and removes its finalizer.
        start_podless_server(ns, "probe").await;
        ns.game_servers().delete("probe").await;
        ns.game_servers().wait_for_deletion("probe").await;
        assert_holds_for(Duration::from_secs(15), "the same servers", async || {
            let current = take_snapshot(ns).await;
            if current == initial_snapshot {
                Ok(())
            } else {
                Err(format!(
                    "the snapshot changed from {initial_snapshot:#} to {current:#}"
                ))
            }
        })
        .await;
    };
    let mut packet_count = 0;
    // For each API, the start and end times of its failed calls.
    let mut failure_times = [Vec::new(), Vec::new()];
    let change_with_allocations =
        run_with_workload(change, Duration::from_millis(200), async |_| {
            let started_at = Instant::now();
            let results = reallocate_through_both_apis(ns, matchmaker).await;
            for (times, is_allocated) in failure_times.iter_mut().zip(results) {
                if !is_allocated {
                    times.extend([started_at, Instant::now()]);
                }
            }
        });
    run_with_workload(
        change_with_allocations,
        Duration::from_millis(20),
        async |round| {
            for &game in games {
                assert_echo(game, &format!("ECHO {round}")).await;
                packet_count += 1;
            }
        },
    )
    .await;
    let [api_outage, service_outage] =
        failure_times.map(|times| times.last().map_or(Duration::ZERO, |last| *last - times[0]));
    println!(
        "{description}: all {packet_count} packets got a response; no allocations for \
         {api_outage:.1?} (API), {service_outage:.1?} (service)"
    );
}

/// Requests an already Allocated server through each API, which causes a write but changes no
/// status. Returns whether the Kubernetes API and the allocator service succeeded.
async fn reallocate_through_both_apis(ns: &Namespace, matchmaker: &Matchmaker) -> [bool; 2] {
    let build_selector =
        |state| json!({"matchLabels": {"agones.dev/fleet": "scaled"}, "gameServerState": state});
    let request = merge_json(
        build_allocation("scaled"),
        json!({"spec": {"selectors": [build_selector("Allocated")]}}),
    );
    let api_succeeded = ns
        .allocations()
        .try_create(&request)
        .await
        .is_ok_and(|response| get_state(&response) == "Allocated");
    let service_result = matchmaker
        .allocate_with_selector(&ns.name, build_selector("ALLOCATED"))
        .await;
    [api_succeeded, service_result.is_ok()]
}

/// Captures the state that must not change: every server with its Pod, and every Fleet, set and
/// autoscaler.
async fn take_snapshot(ns: &Namespace) -> Value {
    let mut snapshot = json!({});
    for mut server in ns.game_servers().list().await {
        // The API server prunes the fields that Agones's definitions lack.
        if !agones_has_player_tracking() {
            server = merge_json(
                server,
                json!({"spec": {"players": null}, "status": {"players": null}}),
            );
        }
        let pod = ns.pods().find(get_name(&server)).await.unwrap_or_default();
        snapshot[get_name(&server)] =
            json!([server["spec"], server["status"], get_pod_identity(&pod)]);
    }
    for (kind, objects) in [
        ("set", ns.sets()),
        ("fleet", ns.fleets()),
        ("autoscaler", ns.autoscalers()),
    ] {
        for object in objects.list().await {
            snapshot[format!("{kind}/{}", get_name(&object))] =
                json!([object["metadata"]["uid"], object["spec"]]);
        }
    }
    snapshot
}

/// Writes `marker` through each SDK call of `game`, and waits until the writes are stored.
async fn verify_sdk_writes(ns: &Namespace, game: GameClient, marker: &str) {
    let server: Value =
        serde_json::from_str(&game.send_command("SDK GET /gameserver").await).unwrap();
    let name = get_string(&server, "/object_meta/name");
    let initial_count = ns.game_servers().get(name).await["status"]["counters"]["rooms"]["count"]
        .as_i64()
        .unwrap();
    let has_stable_counters = read_agones_minor_version() >= 63;
    let counter_path = if has_stable_counters {
        "/counters/rooms"
    } else {
        "/v1beta1/counters/rooms"
    };
    game.send_command(&format!(
        "LABEL under {marker}\nANNOTATION under {marker}\nALLOCATE\n\
         SDK PATCH {counter_path} {{\"countDiff\":1}}\n\
         SDK POST /v1beta1/lists/maps:addValue {{\"value\":\"{marker}\"}}"
    ))
    .await;
    let mut list_pointers = vec!["/status/lists/maps/values"];
    if agones_has_player_tracking() {
        game.send_command(&format!(
            "SDK POST /alpha/player/connect {{\"playerID\":\"{marker}\"}}"
        ))
        .await;
        list_pointers.push("/status/players/ids");
    }
    let is_stored = |server: &Value| {
        let has_marker = |list| {
            server
                .pointer(list)
                .and_then(Value::as_array)
                .is_some_and(|values| values.contains(&json!(marker)))
        };
        ["labels", "annotations"]
            .iter()
            .all(|map| server["metadata"][map]["agones.dev/sdk-under"] == marker)
            && server["status"]["counters"]["rooms"]["count"] == initial_count + 1
            && list_pointers.iter().copied().all(has_marker)
    };
    ns.game_servers()
        .wait_until(name, "updated with the game's writes", is_stored)
        .await;
}

async fn get_controller_image(cluster: &Cluster) -> String {
    let deployment = get_system_resources(cluster, "apps/v1", "Deployment")
        .get("agones-controller")
        .await;
    get_string(&deployment, "/spec/template/spec/containers/0/image").to_owned()
}
