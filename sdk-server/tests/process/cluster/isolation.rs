//! What a game in the same process namespace, with the same uid, can read from its sidecar.
#![cfg(target_os = "linux")]

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};

use dromos_test_support::Sidecar;
use serde_json::json;

use crate::support::*;

/// Linux makes root the owner of `/proc/PID/root` of a non-dumpable process, and denies it to the
/// process's own uid.
#[tokio::test]
async fn sidecar_is_not_dumpable_in_cluster_mode() {
    let api = ApiServer::start(json!({})).await;
    let mut command = api.build_sidecar_command();
    if rustix::process::geteuid().is_root() {
        // A relative path needs no access to the parents of the build directory.
        let program = std::path::Path::new(env!("CARGO_BIN_EXE_sdk-server"));
        command = Sidecar::build_command("/usr/bin/setpriv");
        command.args([
            "--reuid=1000",
            "--regid=1000",
            "--clear-groups",
            "./sdk-server",
        ]);
        api.configure_command(command.current_dir(program.parent().unwrap()));
        fs::set_permissions(api.get_kubeconfig_path(), Permissions::from_mode(0o644)).unwrap();
    }
    let sidecar = Sidecar::start(&mut command).await;
    assert_eq!(
        fs::symlink_metadata(format!("/proc/{}/root", sidecar.pid()))
            .unwrap()
            .uid(),
        0
    );
}
