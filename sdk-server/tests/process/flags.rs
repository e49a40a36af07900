//! The accepted forms of flags and environment variables.

use dromos_test_support::{CommandOutput, Sidecar};
use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn boolean_flags_accept_a_separate_value() {
    for flags in [
        "--local --graceful-termination false",
        "--graceful-termination --write-ready --local",
        "--local true --graceful-termination=false --write-ready false",
    ] {
        CommandOutput::capture(
            build_command()
                .args(flags.split(' '))
                .args(["--", "/bin/sh", "-c", ""]),
            "",
        )
        .await
        .assert_success();
    }
    let error = CommandOutput::capture(build_command().args(["--local", "false"]), "")
        .await
        .assert_failure();
    assert!(error.contains("use --local"), "{error}");
}

#[tokio::test]
async fn graceful_termination_false_stops_a_plain_container_on_sigterm() {
    let api = ApiServer::start(json!({})).await;
    let flags = [
        "--graceful-termination",
        "false",
        "--feature-gates",
        "SidecarContainers=false",
    ];
    let mut sidecar = Sidecar::start(api.build_sidecar_command().args(flags)).await;
    sidecar.send_signal("TERM").await;
    assert!(sidecar.wait_for_exit().await.success());
}

#[tokio::test]
async fn max_list_items_bounds_list_capacity() {
    let api = ApiServer::start(json!({})).await;
    let local_sidecar =
        Sidecar::start(build_command().args(["--local", "--max-list-items", "2000"])).await;
    let cluster_sidecar =
        Sidecar::start(api.build_sidecar_command().env("MAX_LIST_ITEMS", "2000")).await;
    for sidecar in [local_sidecar, cluster_sidecar] {
        run_command(&sidecar, r#"PATCH /lists/players {"capacity":2000}"#).await;
        let error = sidecar
            .send_command(r#"PATCH /lists/players {"capacity":2001}"#)
            .await
            .assert_failure(500, 2);
        assert!(error.contains("range [0,2000]"), "{error}");
    }
}

#[tokio::test]
async fn max_list_items_below_one_is_fatal() {
    for value in ["0", "-1"] {
        let flag_error = CommandOutput::capture(
            build_command().args(["--local", "--max-list-items", value]),
            "",
        )
        .await
        .assert_failure();
        let variable_error = CommandOutput::capture(
            build_command().arg("--local").env("MAX_LIST_ITEMS", value),
            "",
        )
        .await
        .assert_failure();
        for error in [flag_error, variable_error] {
            assert!(
                error.contains("--max-list-items") && error.contains("greater than 0"),
                "{error}"
            );
        }
    }
}
