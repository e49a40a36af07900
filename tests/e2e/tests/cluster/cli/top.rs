//! `dromos top`, with its output piped and in a terminal.

use std::process::Stdio;

use dromos_e2e::{Namespace, TEST_TIMEOUT, build_podless_fleet, get_build_directory, wait_until};
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, Command};

use super::{run_dromos, run_dromos_json, wait_for_ready_replicas};

/// A child process with piped stdin and stdout.
struct InteractiveProcess {
    process: Child,
    output_buffer: Vec<u8>,
}

impl InteractiveProcess {
    fn start(command: &mut Command) -> Self {
        Self {
            process: command
                .stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .spawn()
                .unwrap(),
            output_buffer: Vec::new(),
        }
    }

    /// Reads stdout until the output since the previous call satisfies `predicate`.
    async fn wait_for_output(&mut self, description: &str, predicate: impl Fn(&str) -> bool) {
        let stdout = self.process.stdout.as_mut().unwrap();
        let read_output = async {
            while !predicate(&String::from_utf8_lossy(&self.output_buffer)) {
                let byte_count = stdout.read_buf(&mut self.output_buffer).await.unwrap();
                assert!(
                    byte_count > 0,
                    "stdout closed before {description}: {}",
                    String::from_utf8_lossy(&self.output_buffer)
                );
            }
        };
        let result = tokio::time::timeout(TEST_TIMEOUT, read_output).await;
        assert!(
            result.is_ok(),
            "timed out waiting for {description} in {}",
            String::from_utf8_lossy(&self.output_buffer)
        );
        self.output_buffer.clear();
    }

    async fn wait_for_text(&mut self, expected_text: &str) {
        self.wait_for_output(expected_text, |output| output.contains(expected_text))
            .await;
    }

    async fn send_keys(&mut self, keys: &str) {
        let stdin = self.process.stdin.as_mut().unwrap();
        stdin.write_all(keys.as_bytes()).await.unwrap();
    }
}

async fn create_two_fleets(prefix: &str) -> Namespace {
    let ns = Namespace::new_idle(prefix).await;
    for (name, replicas) in [("duel", 3), ("raid", 1)] {
        ns.create(&build_podless_fleet(name, replicas, "192.0.2.1"))
            .await;
        wait_for_ready_replicas(&ns, name, replicas).await;
    }
    ns
}

#[tokio::test]
async fn piped_top_prints_table_and_watches_allocation_rate() {
    let ns = create_two_fleets("cli-top").await;
    let mut command = ns
        .cluster
        .build_command(get_build_directory().join("dromos"));
    let mut watch_process =
        InteractiveProcess::start(command.args(["top", "-w", "--interval=200ms", "-n", &ns.name]));
    watch_process.wait_for_text("ALLOC/S").await;
    run_dromos(&ns, "allocate duel --wait 30s", "")
        .await
        .assert_success();
    let has_positive_rate = |line: &str| {
        let rate_column = line.split_whitespace().nth(8);
        line.starts_with("duel") && rate_column.is_some_and(|rate| rate > "0.0")
    };
    watch_process
        .wait_for_output("a rate", |output| output.lines().any(has_positive_rate))
        .await;

    let expected = "\
NAME  DESIRED  READY  ALLOCATED  RESERVED  STARTING  FAILED  UPDATED  ALLOCATIONS  STATUS
duel  3        2      1          0         0         0       100%     1            Ready
raid  1        1      0          0         0         0       100%     0            Ready
";
    wait_until("the table", async || {
        let table = run_dromos(&ns, "top", "").await.assert_success();
        if table == expected {
            Ok(())
        } else {
            Err(table)
        }
    })
    .await;
    let report = run_dromos_json(&ns, "top -A").await;
    let namespace_fleets = report["fleets"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|fleet| fleet["namespace"] == *ns.name);
    let ready_counts: Vec<_> = namespace_fleets.map(|fleet| &fleet["ready"]).collect();
    assert_eq!(ready_counts, [2, 1]);

    // The Allocated server keeps the old template, and the three new ones surge beside it.
    ns.fleets()
        .patch(
            "duel",
            json!({"spec": {"template": {"metadata": {"labels": {"version": "2"}}}}}),
        )
        .await;
    watch_process.wait_for_text(" 75% ").await;
}

#[tokio::test]
async fn interactive_top_updates_handles_keys_and_restores_terminal() {
    let ns = create_two_fleets("cli-screen").await;
    // `script` runs the shell in a pseudo-terminal.
    let mut script = ns.cluster.build_command("script");
    script.args([
        "-qec",
        r#"stty rows 24 cols 120; "$DROMOS" top -n "$GAMES" && stty -a"#,
        "/dev/null",
    ]);
    script
        .env("DROMOS", get_build_directory().join("dromos"))
        .env("GAMES", &ns.name)
        .env("TERM", "xterm")
        .env("SHELL", "/bin/sh");
    let mut screen = InteractiveProcess::start(&mut script);
    screen
        .wait_for_text("All servers: 4 Ready, 0 Allocated")
        .await;
    run_dromos(&ns, "allocate raid --wait 30s", "")
        .await
        .assert_success();
    screen
        .wait_for_output("a chart", |output| {
            output.contains("All servers: 3 Ready, 1 Allocated") && output.contains("▁█")
        })
        .await;
    screen.send_keys("\x1b[Bj").await;
    screen.wait_for_text("raid: 0 Ready, 1 Allocated").await;
    screen.send_keys("q").await;
    let leave_alternate_screen = "\x1b[?1049l";
    screen
        .wait_for_output("a restored terminal", |output| {
            output.contains(leave_alternate_screen) && output.contains(" icanon ")
        })
        .await;
}
