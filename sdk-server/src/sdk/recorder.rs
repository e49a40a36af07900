//! `--test`: records which calls an SDK's conformance client makes.

use std::collections::BTreeSet;

use dromos_proto::sdk::CounterUpdateRequest;
use parking_lot::Mutex;

use super::call::Call;
use crate::gameserver::GameServer;
use crate::stdout::print_line;

/// The only player in a conformance run.
const CONFORMANCE_PLAYER_ID: &str = "1234";

pub struct CallRecorder {
    expected_names: Vec<String>,
    recorded_names: Mutex<BTreeSet<&'static str>>,
}

impl CallRecorder {
    pub fn new(expected_names: Vec<String>) -> Self {
        Self {
            expected_names,
            recorded_names: Mutex::default(),
        }
    }

    pub fn record_name(&self, name: &'static str) {
        self.recorded_names.lock().insert(name);
    }

    /// `server` is the object before `call`.
    pub fn record_call(&self, call: &Call, server: &GameServer) {
        if let Call::UpdateCounter(request) = call
            && let Some(update) = &request.counter_update_request
        {
            self.record_counter_update(update);
        } else if let Some(name) = find_call_name(call, server) {
            self.record_name(name);
        }
    }

    fn record_counter_update(&self, update: &CounterUpdateRequest) {
        if update.capacity.is_some() {
            self.record_name("setcapacitycounter");
        }
        if update.count.is_some() {
            self.record_name("setcountcounter");
        }
        if update.count_diff != 0 {
            self.record_name("updatecounter");
        }
    }

    /// Prints the missing and the unexpected calls, and returns whether there were none.
    pub fn report_result(&self, sdk_name: &str) -> bool {
        let expected: BTreeSet<&str> = self.expected_names.iter().map(String::as_str).collect();
        let recorded = self.recorded_names.lock();
        for name in expected.difference(&recorded) {
            print_line!("Missing from {sdk_name}: {name}");
        }
        for name in recorded.difference(&expected) {
            print_line!("Not expected from {sdk_name}: {name}");
        }
        let has_passed = expected == *recorded;
        print_line!("The test {}.", if has_passed { "passed" } else { "failed" });
        has_passed
    }
}

/// The name of `call` in `--test`. Some calls count only with a value that proves that the client
/// read an earlier response.
fn find_call_name(call: &Call, server: &GameServer) -> Option<&'static str> {
    let created_at = server.metadata.creation_timestamp.as_ref();
    let creation_seconds = created_at.map_or(0, |time| time.0.as_second());
    let players = server.status.players.clone().unwrap_or_default();
    let can_connect_first_player = players.ids.is_empty() && players.capacity > 0;
    let name = match call {
        Call::Ready => "ready",
        Call::Allocate => "allocate",
        Call::Shutdown => "shutdown",
        Call::Reserve(_) => "reserve",
        Call::GetGameServer => "gameserver",
        Call::SetLabel(label) if label.value == creation_seconds.to_string() => "setlabel",
        Call::SetAnnotation(annotation) if annotation.value == server.metadata.uid => {
            "setannotation"
        }
        Call::PlayerConnect(player)
            if player.player_id == CONFORMANCE_PLAYER_ID && can_connect_first_player =>
        {
            "playerconnect"
        }
        Call::PlayerDisconnect(player) if players.ids == [player.player_id.as_str()] => {
            "playerdisconnect"
        }
        Call::IsPlayerConnected(player) if players.ids.join(",") == player.player_id => {
            "isplayerconnected"
        }
        Call::SetPlayerCapacity(_) => "setplayercapacity",
        Call::GetPlayerCapacity => "getplayercapacity",
        Call::GetPlayerCount => "getplayercount",
        Call::GetConnectedPlayers => "getconnectedplayers",
        Call::GetCounter(_) => "getcounter",
        Call::GetList(_) => "getlist",
        Call::UpdateList(_) => "updatelist",
        Call::AddListValue(_) => "addlistvalue",
        Call::RemoveListValue(_) => "removelistvalue",
        _ => return None,
    };
    Some(name)
}
