//! Compatibility with Agones's conformance clients and its sidecar, which are in `AGONES_BIN`.

use std::collections::BTreeMap;
use std::time::Duration;

use dromos_test_support::{
    CommandOutput, Reply, Sidecar, get_agones_binary_path, get_string, merge_json,
};
use futures::future::join_all;
use serde_json::{Value, json};
use tokio::process::Command;

use crate::support::*;

const CORE_CALLS: &str =
    "ready,allocate,setlabel,setannotation,gameserver,health,shutdown,watch,reserve";
const COUNTER_AND_LIST_CALLS: &str = "getcounter,updatecounter,setcountcounter,setcapacitycounter,\
    getlist,updatelist,addlistvalue,removelistvalue";

type Variables = &'static [(&'static str, &'static str)];

/// The clients are the programs under `test/sdk`: `go`, `go/beta`, `restapi`, `websocket-watch` and
/// `rust`.
#[tokio::test]
#[ignore = "needs AGONES_BIN"]
async fn agones_conformance_clients_pass() {
    let runs: [(&[&str], Variables); _] = [
        (&["conformance-go"], &[]),
        (&["conformance-go-beta"], &[]),
        (
            &["conformance-rest", "conformance-websocket"],
            &[("FEATURE_GATES", "CountsAndLists=true")],
        ),
        (&["conformance-rust"], &[]),
        (&["conformance-rust"], &[("RUN_ASYNC", "true")]),
        (&["conformance-rust"], &[("RUST_SDK_BETA", "true")]),
    ];
    let run_clients = async |(clients, variables): (&[&str], Variables)| {
        let mut sidecar = Sidecar::start(
            build_command().env("TEST", [CORE_CALLS, COUNTER_AND_LIST_CALLS].join(",")),
        )
        .await;
        for client in clients {
            let mut client = Command::new(get_agones_binary_path(client));
            client
                .env_clear()
                .envs(variables.iter().copied())
                .env("AGONES_SDK_GRPC_HOST", "127.0.0.1");
            client.env("AGONES_SDK_GRPC_PORT", sidecar.grpc_port.to_string());
            CommandOutput::capture(
                client.env("AGONES_SDK_HTTP_PORT", sidecar.http_port.to_string()),
                "",
            )
            .await
            .assert_success();
        }
        sidecar.send_signal("TERM").await;
        assert!(
            sidecar.wait_for_exit().await.success(),
            "{clients:?} {variables:?}: {}",
            sidecar.output()
        );
    };
    join_all(runs.map(run_clients)).await;
}

/// Why the two responses to `call` differ, if the cause is known.
fn explain_difference(
    call: &str,
    dromos_response: &Reply,
    agones_response: &Reply,
    is_local: bool,
) -> Option<&'static str> {
    let get_message_prefix = |response: &Reply| {
        let body = response.json();
        let without_prefix = get_string(&body, "/message").rsplit("SDKServer: ").next()?;
        without_prefix.split(['.', ':']).next().map(String::from)
    };
    let ignored_fields =
        json!({"object_meta": {"creation_timestamp": null}, "status": {"players": null}});
    let strip_ignored_fields =
        |response: &Reply| merge_json(response.json(), ignored_fields.clone());
    let has_same_code = dromos_response.json()["code"] == agones_response.json()["code"];
    let is_patch = call.starts_with("PATCH ");
    let is_counter_update = is_patch && call.contains("/counters/");
    let is_list_update = is_patch && call.contains("/lists/");
    let is_metadata_update = call.starts_with("PUT /metadata");
    Some(match (dromos_response.status, agones_response.status) {
        (200, 200)
            if strip_ignored_fields(dromos_response) == strip_ignored_fields(agones_response) =>
        {
            "The creation times differ, and Agones has no player tracking"
        }
        (400, 400) if has_same_code => "Invalid input: the same code, with another message",
        (500, 500)
            if has_same_code
                && get_message_prefix(dromos_response) == get_message_prefix(agones_response) =>
        {
            "The same code and message prefix, with another suffix"
        }
        (500, 500) if has_same_code && is_local => "Agones has other error messages in local mode",
        (400, 200) if is_metadata_update && is_local => {
            "Agones checks no keys or values in local mode"
        }
        (400, 200) if is_metadata_update && call.contains("example.com/a") => {
            "Agones checks a key without its prefix"
        }
        (500, 200)
            if is_counter_update && is_local && dromos_response.body.contains("must set") =>
        {
            "Agones takes an empty counter update in local mode"
        }
        (200 | 500, 200 | 500) if is_counter_update && call.contains("capacity") => {
            "A lower capacity clamps the count immediately. \
             Agones does that later or, in local mode, never"
        }
        (200, 200) if is_list_update && agones_response.json()["name"] == "" => {
            "Agones responds to UpdateList with an empty list"
        }
        (200, 200) if is_list_update && is_local && call.contains("values") => {
            "Agones overwrites a list in local mode. In a cluster, kept values keep their order"
        }
        _ => return None,
    })
}

/// The state on which later responses depend.
async fn read_state(sidecar: &Sidecar) -> Vec<Value> {
    let paths = ["v1beta1/counters/rooms", "v1beta1/lists/players"];
    join_all(paths.map(async |path| {
        sidecar
            .send_command(&format!("GET /{path}"))
            .await
            .assert_success()
    }))
    .await
}

#[tokio::test]
#[ignore = "needs AGONES_BIN"]
async fn rest_responses_equal_agones_except_for_known_differences() {
    let mut counts = BTreeMap::new();
    let mut unexplained = Vec::new();
    for seed in 0..60 {
        let is_local = seed % 2 == 0;
        let start_sidecar = async |mut command: Command| {
            let api = ApiServer::start(json!({})).await;
            api.configure_command(&mut command)
                .env("LOCAL", is_local.to_string());
            Sidecar::start_on(
                command.arg("--requests-rate-limit=1ms"),
                Sidecar::find_free_ports(),
            )
            .await
        };
        let dromos = start_sidecar(build_command()).await;
        let agones_command = Sidecar::build_command(get_agones_binary_path("sdk-server"));
        let agones = start_sidecar(agones_command).await;
        let mut rng = fastrand::Rng::with_seed(seed);
        for step in 0..60 {
            let mut call = if step == 0 {
                "GET /gameserver".into()
            } else {
                generate_command(&mut rng)
            };
            if call.contains("/alpha/") {
                continue;
            }
            if rng.bool() {
                call = call.replace("/v1beta1", "");
            }
            let dromos_response = dromos.send_command(&call).await;
            let agones_response = agones.send_command(&call).await;
            // Lets Agones store the write, since its responses depend on whether it has.
            tokio::time::sleep(Duration::from_millis(if is_local { 0 } else { 30 })).await;
            let are_equal = (dromos_response.status, dromos_response.json())
                == (agones_response.status, agones_response.json());
            let dromos_state = read_state(&dromos).await;
            let mut agones_state = read_state(&agones).await;
            if are_equal && dromos_state != agones_state {
                // Between a write and its watch event, Agones reads the old value again.
                tokio::time::sleep(Duration::from_secs(1)).await;
                agones_state = read_state(&agones).await;
            }
            let cause = if !are_equal {
                explain_difference(&call, &dromos_response, &agones_response, is_local)
            } else if dromos_state == agones_state {
                Some("No difference")
            } else {
                None
            };
            match cause {
                Some(cause) => *counts.entry(cause).or_insert(0) += 1,
                None => unexplained.push(format!(
                    "seed {seed}: {call}\n  {dromos_response:?}\n  {agones_response:?}\n  {}",
                    json!([dromos_state, agones_state])
                )),
            }
            if dromos_state != agones_state {
                break;
            }
        }
    }
    for (cause, count) in counts {
        println!("{count:5} {cause}");
    }
    assert!(unexplained.is_empty(), "{}", unexplained.join("\n"));
}
