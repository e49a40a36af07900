//! `dromos-core` depends on no runtime, client or metrics library, and reads no clock.

use std::path::Path;
use std::process::Command;

const FORBIDDEN_CRATES: [&str; 9] = [
    "tokio",
    "kube",
    "kube-client",
    "hyper",
    "tonic",
    "prometheus-client",
    "tracing",
    "dromos-k8s",
    "dromos-server",
];
const FORBIDDEN_CALLS: [&str; 10] = [
    "::now(",
    ".elapsed(",
    "std::env",
    "std::fs",
    "std::net::Tcp",
    "std::net::Udp",
    "std::process",
    "std::thread",
    "mpsc",
    "println!",
];

#[test]
fn dependencies_do_no_io() {
    let output = Command::new(env!("CARGO"))
        .args([
            "tree",
            "--package=dromos-core",
            "--edges=normal",
            "--prefix=none",
            "--offline",
        ])
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    let tree = String::from_utf8(output.stdout).unwrap();
    let names: Vec<_> = tree
        .lines()
        .filter_map(|line| line.split(' ').next())
        .collect();
    assert!(names.contains(&"dromos-api"), "{tree}");
    for name in FORBIDDEN_CRATES {
        assert!(!names.contains(&name), "dromos-core depends on {name}");
    }
}

#[test]
fn source_reads_no_clock_and_does_no_io() {
    let file_count = check_directory(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"));
    assert!(file_count > 0);
}

/// Returns the number of files that it checked.
fn check_directory(directory: &Path) -> usize {
    let mut file_count = 0;
    for entry in std::fs::read_dir(directory).unwrap() {
        let path = entry.unwrap().path();
        if path.file_stem().is_some_and(|stem| stem == "tests") {
            continue;
        }
        if path.is_dir() {
            file_count += check_directory(&path);
            continue;
        }
        let text = std::fs::read_to_string(&path).unwrap();
        let source = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
        for call in FORBIDDEN_CALLS {
            assert!(!source.contains(call), "{} has {call}", path.display());
        }
        file_count += 1;
    }
    file_count
}
