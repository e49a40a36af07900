//! Running a program and capturing its output.

use std::process::Stdio;

use tokio::io::AsyncWriteExt;
use tokio::process::Command;

/// A finished program.
#[must_use = "call `assert_success` or `assert_failure`"]
#[derive(Debug)]
pub struct CommandOutput {
    command: String,
    pub success: bool,
    pub stdout: String,
    pub stderr: String,
}

impl CommandOutput {
    pub async fn capture(command: &mut Command, input: &str) -> Self {
        let program = command.as_std();
        let description = format!(
            "{:?} {:?}",
            program.get_program(),
            program.get_args().collect::<Vec<_>>()
        );
        let spawned = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true)
            .spawn();
        let mut child =
            spawned.unwrap_or_else(|error| panic!("cannot start {description}: {error}"));
        let mut stdin = child.stdin.take().expect("stdin is piped");
        // A program may end without reading its input; its exit status shows any failure.
        let write_input = async move { stdin.write_all(input.as_bytes()).await.ok() };
        let output = tokio::join!(child.wait_with_output(), write_input)
            .0
            .expect("the program's output");
        Self {
            command: description,
            success: output.status.success(),
            stdout: String::from_utf8_lossy_owned(output.stdout),
            stderr: String::from_utf8_lossy_owned(output.stderr),
        }
    }

    /// The standard output of a program that had to succeed.
    #[track_caller]
    pub fn assert_success(self) -> String {
        assert!(
            self.success,
            "{} failed:\n{}{}",
            self.command, self.stdout, self.stderr
        );
        self.stdout
    }

    /// The standard error of a program that had to fail.
    #[track_caller]
    pub fn assert_failure(self) -> String {
        assert!(
            !self.success,
            "{} should have failed:\n{}",
            self.command, self.stdout
        );
        self.stderr
    }
}
