//! Tests of `dromos take-over`, the hook that runs before the upgrade from Agones's chart.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::mock_api_server::{MockApiServer, build_list, build_object};

/// Each of `entries` is an entry's name and that of a file in `crates/server/tests/fixtures`.
fn build_secret_list(name: &str, entries: &[(&str, &str)]) -> Value {
    let mut data = json!({});
    for (entry, fixture) in entries {
        let pem = std::fs::read(format!(
            "{}/../crates/server/tests/fixtures/{fixture}.pem",
            env!("CARGO_MANIFEST_DIR")
        ));
        data[entry] = BASE64_STANDARD.encode(pem.unwrap()).into();
    }
    build_list(&[build_object(name, json!({"data": data}))])
}

/// Returns the Secret, entry and cause of each warning about a certificate.
fn run_take_over(server: &str, trusted: &[(&str, &str)], client: &str) -> Vec<String> {
    let controller = build_object(
        "agones-controller",
        json!({"metadata": {"labels": {"chart": "agones-1.63.0"}}}),
    );
    let server_entries = [("tls.crt", server), ("tls.key", server)];
    let mock = MockApiServer::start(vec![
        ("watch=true", json!("")),
        ("/deployments/", controller),
        ("allocator-tls-ca", build_list(&[])),
        (
            "allocator-tls",
            build_secret_list("allocator-tls", &server_entries),
        ),
        (
            "allocator-client-ca",
            build_secret_list("allocator-client-ca", trusted),
        ),
        (
            "default",
            build_secret_list("allocator-client.default", &[("tls.crt", client)]),
        ),
        ("/", build_list(&[])),
    ]);
    let output = mock.run_dromos("take-over").assert_success();
    assert!(
        mock.request_heads
            .try_iter()
            .any(|head| head.starts_with("PATCH") && head.contains("/scale"))
    );
    let mut warnings = Vec::new();
    for line in output.lines() {
        let record: Value = serde_json::from_str(line).unwrap();
        if let [Some(secret), Some(entry), Some(cause)] =
            ["secret", "entry", "cause"].map(|key| record[key].as_str())
        {
            assert_eq!(record["level"], "WARN");
            warnings.push(format!("{secret} {entry} {cause}"));
        }
    }
    warnings
}

#[test]
fn supported_certificates_cause_no_warning() {
    let trusted = [("ca.crt", "authority"), ("matchmaker.crt", "self-signed")];
    assert_eq!(
        run_take_over("p521-sha512", &trusted, "p521-sha256"),
        [""; 0]
    );
}

#[test]
fn each_certificate_that_would_be_rejected_causes_a_warning() {
    let trusted = [
        ("a.crt", "version-1"),
        ("b.crt", "rsa-1024"),
        ("ca.crt", "authority"),
    ];
    let warnings = run_take_over("version-1", &trusted, "version-1");
    let expected = [
        ("allocator-tls tls.crt", "X.509 version 1"),
        ("allocator-client-ca a.crt", "CN=version-1: X.509 version 1"),
        ("allocator-client-ca b.crt", "an RSA key with 1024 bits"),
        ("allocator-client.default tls.crt", "X.509 version 1"),
    ];
    assert_eq!(warnings.len(), expected.len(), "{warnings:#?}");
    for (warning, (entry, cause)) in warnings.iter().zip(expected) {
        assert!(
            warning.contains(entry) && warning.contains(cause),
            "{warning}"
        );
    }
}
