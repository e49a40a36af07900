//! Fuzz tests: mutated manifests and admission reviews are accepted or rejected, without a panic.

use axum::body::Body;
use dromos_controller::webhooks::admission;
use dromos_test_support::{Fuzzer, get_project_path};
use serde_json::{Value, json};
use tower::ServiceExt;

use crate::runner::{BINARY_PATH, build_command, run_command};

fn load_samples() -> Vec<Value> {
    let mut paths = Vec::new();
    for entry in get_project_path("examples/fleets").read_dir().unwrap() {
        let path = entry.unwrap().path();
        if path
            .extension()
            .is_some_and(|extension| extension == "yaml")
        {
            paths.push(path);
        }
    }
    paths.sort();
    paths.push(get_project_path("cli/tests/program/fuzz.yaml"));
    let mut samples = Vec::new();
    for path in paths {
        let text = std::fs::read_to_string(path).unwrap();
        let documents: Vec<Value> = serde_saphyr::from_multiple(&text).unwrap();
        samples.extend(documents);
    }
    samples
}

#[test]
fn fuzz_samples_are_valid() {
    run_command(
        build_command(BINARY_PATH).args(["check", "cli/tests/program/fuzz.yaml"]),
        "",
    )
    .assert_success();
}

#[test]
fn check_handles_mutated_manifests() {
    let samples = load_samples();
    let directory = tempfile::tempdir().unwrap();
    for mut fuzzer in Fuzzer::rounds(2) {
        for index in 0..200 {
            let sample = fuzzer.pick(&samples);
            let text = if index % 2 == 0 {
                fuzzer.mutate_json_bytes(sample)
            } else {
                fuzzer.mutate_bytes(serde_saphyr::to_string(sample).unwrap().as_bytes())
            };
            std::fs::write(directory.path().join(format!("{index}.yaml")), text).unwrap();
        }
        let output = run_command(
            build_command(BINARY_PATH)
                .arg("check")
                .arg(directory.path()),
            "",
        );
        assert!(
            output.exit_code == 1 && output.stdout.contains(" checked, "),
            "{}: {}",
            output.exit_code,
            output.stderr
        );
    }
}

#[tokio::test]
async fn webhooks_handle_mutated_reviews() {
    let samples = load_samples();
    let router = admission::build_router(Default::default());
    let mut allowed_count = 0;
    let mut denied_count = 0;
    for mut fuzzer in Fuzzer::rounds(1000) {
        let sample = admission::apply_defaults(fuzzer.pick(&samples), None, &Default::default());
        let old_objects = [Value::Null, fuzzer.mutate_json(&sample), sample.clone()];
        let kind = json!({"group": "agones.dev", "kind": sample["kind"]});
        let review = json!({"request": {
            "uid": "1",
            "kind": kind,
            "object": fuzzer.mutate_json(&sample),
            "oldObject": fuzzer.pick(&old_objects),
        }});
        let body = if fuzzer.rng.u8(..4) == 0 {
            fuzzer.mutate_json_bytes(&review)
        } else {
            review.to_string().into()
        };
        for path in ["/mutate", "/validate"] {
            let request = http::Request::post(path).header("content-type", "application/json");
            let response = router
                .clone()
                .oneshot(request.body(Body::from(body.clone())).unwrap())
                .await
                .unwrap();
            std::assert_matches!(response.status().as_u16(), 200 | 400 | 422, "{response:?}");
            let response_body = axum::body::to_bytes(response.into_body(), usize::MAX)
                .await
                .unwrap();
            let response_review: Value = serde_json::from_slice(&response_body).unwrap_or_default();
            match (path, response_review["response"]["allowed"].as_bool()) {
                ("/validate", Some(true)) => allowed_count += 1,
                ("/validate", Some(false)) => denied_count += 1,
                _ => {}
            }
        }
    }
    assert!(
        allowed_count > 100 && denied_count > 100,
        "too few mutations reach the rules: {allowed_count} allowed, {denied_count} denied"
    );
}
