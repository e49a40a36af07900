//! Runs the `dromos` binary and checks its output.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::Value;

pub const BINARY_PATH: &str = env!("CARGO_BIN_EXE_dromos");

pub struct CommandOutput {
    pub exit_code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl CommandOutput {
    /// Returns the standard output.
    #[track_caller]
    pub fn assert_success(self) -> String {
        assert_eq!(self.exit_code, 0, "{}{}", self.stdout, self.stderr);
        self.stdout
    }

    /// Parses the standard output, whatever the exit code.
    #[track_caller]
    pub fn parse_json(self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|_| panic!("{}{}", self.stdout, self.stderr))
    }

    #[track_caller]
    pub fn assert_failure(self, expected_code: i32, expected_message: &str) {
        assert!(
            self.exit_code == expected_code && self.stderr.contains(expected_message),
            "{}: {}{}",
            self.exit_code,
            self.stdout,
            self.stderr
        );
    }
}

/// The command runs in the repository's root, and cannot find the user's kubeconfig.
pub fn build_command(program: impl AsRef<Path>) -> Command {
    let mut command = Command::new(program.as_ref());
    command
        .env_clear()
        .env("KUBECONFIG", "/no/kubeconfig")
        .current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/.."));
    command
}

/// Runs `command` to completion, with `input` as its standard input.
pub fn run_command(command: &mut Command, input: impl AsRef<[u8]>) -> CommandOutput {
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut stdin = child.stdin.take().unwrap();
    let input = input.as_ref().to_vec();
    std::thread::spawn(move || stdin.write_all(&input));
    let output = child.wait_with_output().unwrap();
    CommandOutput {
        exit_code: output
            .status
            .code()
            .expect("the process must not be killed by a signal"),
        stdout: String::from_utf8(output.stdout).unwrap(),
        stderr: String::from_utf8(output.stderr).unwrap(),
    }
}

/// Runs `dromos` with `arguments`, which are separated by spaces.
pub fn run_dromos(arguments: &str, input: impl AsRef<[u8]>) -> CommandOutput {
    run_command(build_command(BINARY_PATH).args(arguments.split(' ')), input)
}
