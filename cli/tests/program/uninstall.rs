//! Tests that `dromos uninstall` connects to the cluster as the other commands do.

use std::io::{BufRead, BufReader};
use std::net::TcpListener;

use serde_json::{Value, json};

use crate::mock_api_server::{MockApiServer, build_status};
use crate::runner::run_dromos;

fn edit_kubeconfig(mock: &MockApiServer, edit: impl FnOnce(&mut Value)) {
    let mut kubeconfig =
        serde_json::from_slice(&std::fs::read(mock.kubeconfig.path()).unwrap()).unwrap();
    edit(&mut kubeconfig);
    std::fs::write(mock.kubeconfig.path(), kubeconfig.to_string()).unwrap();
}

#[test]
fn uninstall_uses_context_kubeconfig_namespace_and_impersonation() {
    let mock = MockApiServer::start(vec![("/", build_status(403, "denied"))]);
    edit_kubeconfig(&mock, |kubeconfig| {
        kubeconfig["users"]
            .as_array_mut()
            .unwrap()
            .push(json!({"name": "operator", "user": {"as": "bob"}}));
        kubeconfig["contexts"][1]["context"]["user"] = "operator".into();
    });
    let get_request_head = |flags: &str| {
        let kubeconfig = mock.kubeconfig.path().display();
        run_dromos(&format!("uninstall --kubeconfig {kubeconfig} {flags}"), "")
            .assert_failure(1, "denied");
        mock.request_heads.recv().unwrap()
    };
    let head = get_request_head("--context staging");
    assert!(
        head.contains("impersonate-user: bob") && head.contains("/namespaces/agones-system/"),
        "{head}"
    );
    let head = get_request_head("--as ann -n platform");
    assert!(
        head.contains("impersonate-user: ann") && head.contains("/namespaces/platform/"),
        "{head}"
    );
}

#[test]
fn uninstall_connects_through_proxy_url() {
    let mock = MockApiServer::start(vec![("/", build_status(403, "denied"))]);
    let proxy = TcpListener::bind("127.0.0.1:0").unwrap();
    let proxy_url = format!("http://{}", proxy.local_addr().unwrap());
    edit_kubeconfig(&mock, |kubeconfig| {
        kubeconfig["clusters"][0]["cluster"]["proxy-url"] = proxy_url.into()
    });
    let request_line = std::thread::spawn(move || {
        BufReader::new(proxy.accept().unwrap().0)
            .lines()
            .next()
            .unwrap()
            .unwrap()
    });
    mock.run_dromos("uninstall").assert_failure(1, "error");
    assert_eq!(mock.request_heads.try_iter().count(), 0);
    assert!(
        request_line
            .join()
            .unwrap()
            .starts_with("CONNECT 127.0.0.1:")
    );
}
