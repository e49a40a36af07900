//! Local mode: the GameServer is kept in memory, and its changes are printed on stdout.

mod console;
mod file;
mod game;
mod manifest;

use std::process::ExitCode;
use std::time::Duration;

use dromos_api::Time;
use file::ManifestFile;
use game::GameProcess;
use jiff::Timestamp;

use crate::gameserver::GameServer;
use crate::options::Options;
use crate::sdk::{CallRecorder, Sdk, SdkConfig};
use crate::serve::SdkServer;
use crate::signals::Signals;
use crate::store::Store;
use crate::writes::{StateRules, WriteBuffer};

pub async fn run(options: Options, mut signals: Signals) -> anyhow::Result<ExitCode> {
    let local = &options.local;
    // `--local` takes precedence over `--test`, and `--test` ignores `--file`.
    let is_test = !local.enabled;
    let mut manifest_file = match &local.file {
        Some(path) if !is_test => Some(ManifestFile::new(path.into(), options.max_list_items)),
        _ => None,
    };
    let server = match &mut manifest_file {
        Some(file) => file.load_server()?,
        None => build_default_server(is_test),
    };
    let rules = StateRules {
        is_local: true,
        can_leave_terminal_state: local.game.is_empty(),
        ..StateRules::default()
    };
    let buffer = WriteBuffer::new(server, rules, fastrand::u64(..));
    let (store, event_receiver) = Store::new(buffer, None);
    let config = SdkConfig {
        is_local: true,
        max_list_items: options.max_list_items,
        recorder: is_test.then(|| CallRecorder::new(local.test.clone())),
    };
    let sdk = Sdk::new(store.clone(), config);
    let sdk_server = SdkServer::start(&sdk, &options)?;
    console::print_endpoints(&sdk_server);
    sdk_server.print_assigned_ports(&options);

    tokio::spawn(console::print_events(event_receiver));
    tokio::spawn(console::print_missed_pings(sdk.clone()));
    tokio::spawn(store.clone().expire_reservations());
    if let Some(file) = manifest_file {
        tokio::spawn(file.reload_on_change(store));
    }

    let timeout = wait_for_timeout(local.timeout);
    let exit_code = match local.game.split_first() {
        Some((program, arguments)) => {
            let game = GameProcess::start(program, arguments, &sdk_server)?;
            game.supervise(&sdk, timeout, &mut signals).await?
        }
        None => {
            signals.run_until_signal(timeout).await;
            0
        }
    };
    sdk_server.shut_down().await;
    if let Some(recorder) = &sdk.config.recorder {
        let has_passed = recorder.report_result(&local.sdk_name);
        if !has_passed {
            return Ok(ExitCode::FAILURE);
        }
    }
    Ok(exit_code.into())
}

/// Never returns if `timeout_seconds` is 0.
async fn wait_for_timeout(timeout_seconds: u32) {
    if timeout_seconds == 0 {
        std::future::pending::<()>().await;
    }
    tokio::time::sleep(Duration::from_secs(timeout_seconds.into())).await;
}

fn build_default_server(has_random_uid: bool) -> GameServer {
    let json = include_str!("local/default.json");
    let mut server: GameServer = serde_json::from_str(json).expect("default.json is a GameServer");
    server.metadata.creation_timestamp = Some(Time(Timestamp::now()));
    if has_random_uid {
        server.metadata.uid = fastrand::i64(0..).to_string();
    }
    server
}
