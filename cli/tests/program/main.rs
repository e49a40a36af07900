//! Tests of the `dromos` binary that need no cluster. Those that do are in
//! `tests/e2e/tests/cluster/cli`.

mod allocate;
mod check;
mod escaping;
mod fuzz;
mod kubectl_conventions;
mod mock_api_server;
mod ping;
mod runner;
mod take_over;
mod uninstall;
mod why;
