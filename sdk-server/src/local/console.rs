//! The progress messages of local mode.

use std::sync::Arc;

use dromos_api::State;
use tokio::sync::mpsc::Receiver;

use crate::health::MissedPings;
use crate::sdk::Sdk;
use crate::serve::SdkServer;
use crate::stdout::print_line;
use crate::writes::SidecarEvent;

pub fn print_endpoints(server: &SdkServer) {
    print_line!(
        "Listening on gRPC {} and HTTP {}",
        server.grpc_address,
        server.http_address
    );
    print_line!(
        "To allocate the server: curl -X POST http://localhost:{}/dromos/v1/local/allocate",
        server.http_address.port()
    );
}

pub async fn print_events(mut receiver: Receiver<SidecarEvent>) {
    while let Some(event) = receiver.recv().await {
        match event {
            SidecarEvent::StateChanged { from, to } => print_state_change(from, to),
            SidecarEvent::WriteDropped(message) | SidecarEvent::JournalFailed(message) => {
                print_line!("{message}.");
            }
        }
    }
}

fn print_state_change(from: State, to: State) {
    if from.is_final() && from != to {
        print_line!("The server is {to} again. In a cluster, {from} would be final.");
    } else if to == State::Allocated {
        print_line!("The server is Allocated by the game itself.");
    } else {
        print_line!("The server is {to}.");
    }
}

/// Missed pings do not change the state, so that a game can stop at a breakpoint.
pub async fn print_missed_pings(sdk: Arc<Sdk>) {
    let mut was_missing_pings = false;
    let handle_result = |missed: Option<MissedPings>| {
        if sdk.store.read(|buffer| buffer.terminal_reason().is_some()) {
            was_missing_pings = false;
            return;
        }
        match missed {
            Some(MissedPings { count, threshold }) if count < threshold => print_line!(
                "The game missed a health ping \
                 ({count} of the {threshold} that make it Unhealthy)."
            ),
            Some(MissedPings { count, threshold }) if count == threshold => print_line!(
                "The game missed a health ping ({count} in a row). \
                 In a cluster it would now be Unhealthy."
            ),
            None if was_missing_pings => print_line!("The game sends health pings again."),
            _ => {}
        }
        was_missing_pings = missed.is_some();
    };
    let is_restart = false;
    sdk.health
        .run_checks(&sdk.store, is_restart, handle_result)
        .await;
}
