//! How the simulated servers of each version behave. The container's name selects the behaviour.

use std::sync::LazyLock;

use dromos_api::{State, names};

use crate::model::Server;

/// A version whose servers crash before Ready.
pub const CRASHING_VERSION: &str = "Crashes";
const HEALTH_TIMEOUT_SECONDS: i64 = 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Behaviour {
    Works,
    Crashes,
    /// Exits with code 0 before Ready.
    ExitsEarly,
    Hangs,
    /// Exits this many seconds after Ready.
    CrashesLate(i64),
    NeverPings,
    MatchesNoNode,
    NeedsLargerNode,
    ExceedsQuota,
}

impl Behaviour {
    pub const ALL: [Self; 11] = [
        Self::Works,
        Self::Crashes,
        Self::ExitsEarly,
        Self::Hangs,
        Self::CrashesLate(3),
        Self::CrashesLate(8),
        Self::CrashesLate(90),
        Self::NeverPings,
        Self::MatchesNoNode,
        Self::NeedsLargerNode,
        Self::ExceedsQuota,
    ];

    pub fn format_version(self, serial: usize) -> String {
        format!("{self:?}/{serial}")
    }

    /// A `version` that names no behaviour works.
    pub fn from_version(version: &str) -> Self {
        static NAMES: LazyLock<[String; 11]> =
            LazyLock::new(|| Behaviour::ALL.map(|behaviour| format!("{behaviour:?}")));
        let name = version.split('/').next().unwrap();
        match NAMES.iter().position(|known_name| known_name == name) {
            Some(index) => Self::ALL[index],
            None => Self::Works,
        }
    }

    /// Returns the seconds from Ready to the server's failure, if it becomes Ready and fails.
    pub fn get_lifetime_seconds(self) -> Option<i64> {
        match self {
            Self::CrashesLate(seconds) => Some(seconds),
            Self::NeverPings => Some(HEALTH_TIMEOUT_SECONDS),
            _ => None,
        }
    }
}

pub fn fail_server(server: &mut Server, state: State, reason: &str) {
    server.status.state = state;
    let annotations = &mut server.meta.annotations;
    annotations.insert(names::REASON_ANNOTATION.into(), reason.into());
}

pub fn reject_pod_for_quota(server: &mut Server) {
    fail_server(server, State::Error, "is forbidden: exceeded quota: pods");
}

pub fn crash_before_ready(server: &mut Server, annotated_time: &str) {
    fail_server(server, State::Unhealthy, "the game exited with code 3");
    server.meta.annotations.insert(
        names::UNHEALTHY_BEFORE_READY_ANNOTATION.into(),
        annotated_time.into(),
    );
}
