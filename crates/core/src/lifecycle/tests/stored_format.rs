//! The servers and the Pod in `tests/fixtures/format-1` parse, and require no write.

use std::time::Duration;

use dromos_api::State;

use super::fixtures::{build_node, parse_entry, run_planner_on_node};
use crate::lifecycle::Action;
use crate::model::{Pod, Server};

macro_rules! include_fixture {
    ($file_name:literal) => {
        include_str!(concat!(
            "../../../../../tests/fixtures/format-1/",
            $file_name
        ))
    };
}

#[test]
fn stored_servers_are_parsed() {
    let cases = [
        (include_fixture!("server-ready.json"), State::Ready),
        (include_fixture!("server-reserved.json"), State::Reserved),
        (include_fixture!("server-allocated.json"), State::Allocated),
    ];
    for (text, expected_state) in cases {
        let server: Server = parse_entry(text);
        assert_eq!(server.status.state, expected_state);
        assert_eq!(server.parse_error, None);
        assert_eq!(server.ports.len(), 3);
    }
}

#[test]
fn stored_allocated_server_requires_no_write() {
    let server: Server = parse_entry(include_fixture!("server-allocated.json"));
    let pod: Pod = parse_entry(include_fixture!("pod.json"));
    let node = build_node(&[("InternalIP", &server.status.address)]);
    let action = run_planner_on_node(&server, Some(&pod), &node, Duration::MAX);
    assert_eq!(action, Action::Wait(None));
}
