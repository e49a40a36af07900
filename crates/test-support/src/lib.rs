//! Test utilities that need no cluster: manifest builders, polling, process helpers and a seeded
//! fuzzer.

mod builders;
mod command;
mod fuzz;
mod json;
mod paths;
mod sidecar;
mod wait;

pub use builders::*;
pub use command::CommandOutput;
pub use fuzz::Fuzzer;
pub use json::{get_name, get_state, get_string, merge_json};
pub use paths::{get_agones_binary_path, get_build_directory, get_project_path};
pub use sidecar::{Reply, Sidecar};
pub use wait::{Outcome, TEST_TIMEOUT, assert_holds_for, wait_until, wait_until_with_timeout};
