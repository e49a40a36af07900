//! Tests of the conventions shared with kubectl: cluster options, plugin names and completion.

use std::os::unix::fs::symlink;

use serde_json::json;
use tempfile::TempDir;

use crate::mock_api_server::{MockApiServer, build_list, build_object, build_status};
use crate::runner::{BINARY_PATH, build_command, run_command, run_dromos};

fn create_symlinks() -> TempDir {
    let directory = TempDir::new().unwrap();
    for name in ["dromos", "kubectl-dromos", "kubectl_complete-dromos"] {
        symlink(BINARY_PATH, directory.path().join(name)).unwrap();
    }
    directory
}

#[test]
fn context_and_flags_select_namespace_and_user() {
    let mock = MockApiServer::start(vec![("POST", json!({"status": {"state": "Allocated"}}))]);
    let get_request_head = |arguments: &str| {
        mock.run_dromos(arguments).assert_success();
        mock.request_heads.recv().unwrap()
    };
    assert!(get_request_head("allocate a").contains("/namespaces/games/"));
    assert!(get_request_head("allocate a --context staging").contains("/namespaces/staging/"));
    assert!(
        get_request_head("-n other allocate a --context=staging").contains("/namespaces/other/")
    );
    let head = get_request_head("allocate a --as ann --as-group ops");
    assert!(
        head.contains("impersonate-user: ann") && head.contains("impersonate-group: ops"),
        "{head}"
    );
    run_dromos(
        &format!(
            "allocate a --kubeconfig {}",
            mock.kubeconfig.path().display()
        ),
        "",
    )
    .assert_success();
    mock.run_dromos("top --context typo")
        .assert_failure(1, "typo");
    mock.run_dromos("top -n ../kube-system")
        .assert_failure(2, "--namespace");
    mock.run_dromos("take-over --context staging")
        .assert_failure(1, "takes no cluster options");
}

#[test]
fn unusable_cluster_is_reported_with_the_cause() {
    let not_installed = MockApiServer::start(Vec::new());
    let forbidding = MockApiServer::start(vec![("/", build_status(403, "ann may not"))]);
    for arguments in ["top", "why a", "allocate a"] {
        run_dromos(arguments, "").assert_failure(1, "cannot read the kubeconfig");
        not_installed
            .run_dromos(arguments)
            .assert_failure(1, "is Dromos installed there?");
        forbidding
            .run_dromos(arguments)
            .assert_failure(1, "ann may not");
    }
}

#[test]
fn kubectl_plugin_uses_its_name_and_completes_arguments() {
    let link_directory = create_symlinks();
    let help = run_command(
        build_command(link_directory.path().join("kubectl-dromos")).args(["why", "--help"]),
        "",
    )
    .assert_success();
    assert!(help.contains("Usage: kubectl dromos why"), "{help}");

    let mock = MockApiServer::start(vec![(
        "/staging/fleets",
        build_list(&[
            build_object("duel", json!({})),
            build_object("raid", json!({})),
        ]),
    )]);
    let get_completions = |args: &[&str]| {
        run_command(
            mock.build_command(link_directory.path().join("kubectl_complete-dromos"))
                .args(args),
            "",
        )
        .assert_success()
    };
    assert_eq!(get_completions(&["al"]), "allocate\n:4\n");
    assert_eq!(get_completions(&["top", "--context", "s"]), "staging\n:4\n");
    assert_eq!(
        get_completions(&["allocate", "--context", "staging", "d"]),
        "duel\n:4\n"
    );
    assert_eq!(
        get_completions(&["-n", "staging", "allocate", "r"]),
        "raid\n:4\n"
    );
    assert_eq!(get_completions(&["allocate", "d"]), ":4\n");
}

#[test]
fn bash_completes_commands_formats_and_files() {
    let link_directory = create_symlinks();
    let get_completions = |line: &str| {
        let script = r#"eval "$(dromos completion bash)"
            COMP_WORDS=(dromos $1); COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
            _clap_complete_dromos dromos "${COMP_WORDS[COMP_CWORD]}"; echo "${COMPREPLY[*]}""#;
        run_command(
            build_command("/bin/bash")
                .env("PATH", link_directory.path())
                .args(["-c", script, "bash", line]),
            "",
        )
        .assert_success()
    };
    assert_eq!(
        ["c", "why -o y", "check exam"].map(get_completions),
        ["check completion\n", "yaml\n", "examples/\n"]
    );
    for shell in ["zsh", "fish", "powershell", "elvish"] {
        assert!(
            run_dromos(&format!("completion {shell}"), "")
                .assert_success()
                .contains("DROMOS_COMPLETE")
        );
    }
}
