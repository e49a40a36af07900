//! Tests `cargo xtask images` with a mock C compiler and a mock cargo.

#![cfg(target_os = "linux")]

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

/// Returns the standard error of a build whose C compiler has glibc 2.`minor_version`.
fn run_build(minor_version: u32) -> String {
    let directory = tempfile::tempdir().unwrap();
    let scripts = [
        (
            "cc",
            format!("echo '#define __GLIBC_MINOR__ {minor_version}'; echo '#define __GLIBC__ 2'"),
        ),
        ("rustc", "echo x86_64-unknown-linux-gnu".into()),
        ("cargo", "echo 'cargo started' >&2; exit 1".into()),
    ];
    for (name, script) in scripts {
        let path = directory.path().join(name);
        fs::write(&path, format!("#!/bin/sh\n{script}\n")).unwrap();
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
    }
    let output = Command::new(env!("CARGO_BIN_EXE_xtask"))
        .arg("images")
        .env("PATH", directory.path())
        .output()
        .unwrap();
    assert!(!output.status.success());
    String::from_utf8(output.stderr).unwrap()
}

#[test]
fn static_build_requires_glibc_2_34() {
    let stderr = run_build(33);
    assert!(
        stderr.contains("links glibc 2.33") && !stderr.contains("cargo started"),
        "{stderr}"
    );
    let stderr = run_build(34);
    assert!(stderr.contains("cargo started"), "{stderr}");
}
