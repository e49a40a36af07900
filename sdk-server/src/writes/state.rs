//! The changes of `status.state` that a sidecar makes.

use dromos_api::epoch::read_epoch;
use dromos_api::names::{
    EPOCH_ANNOTATION, LAST_ALLOCATED_ANNOTATION, POD_IP_ADDRESS, UNHEALTHY_BEFORE_READY_ANNOTATION,
};
use dromos_api::{Address, GameServerStatus, State, Time};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::error::{WriteError, WriteResult};
use crate::gameserver::{GameServer, TerminalReason};

/// Keeps `status.reservedUntil` within the years that RFC 3339 can represent.
const MAX_RESERVATION_SECONDS: i64 = 100 * 365 * 24 * 3600;

/// How state changes differ between local mode, Dromos's controller and Agones's controller.
#[derive(Clone, Debug, Default)]
pub struct StateRules {
    /// There is no controller and no API server: a mutation is stored when it is accepted.
    pub is_local: bool,
    /// The sidecar writes Ready instead of RequestReady once `status.address` is set.
    pub can_write_ready: bool,
    /// Any state may follow a terminal one, so that a developer can run a game again.
    pub can_leave_terminal_state: bool,
    /// A server that becomes Unhealthy before RequestReady gets the annotation from which its
    /// GameServerSet computes the backoff.
    pub annotate_unhealthy_before_ready: bool,
    /// Added to `status.addresses` together with Ready.
    pub pod_ips: Vec<String>,
}

/// The variant and field names are part of the journal's format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum StateChange {
    Ready,
    /// A Ready that is conditional on the last observed allocation. Its caller gets the result.
    ReadyIfSeen,
    /// Reserves the server for `seconds`, or until the next state change if that is 0.
    Reserve {
        seconds: i64,
    },
    Allocate {
        id: String,
    },
    /// Stores the allocation of a live match again, after a restore of etcd has removed it.
    Reallocate {
        id: String,
        epoch: u64,
    },
    Shutdown,
    Unhealthy,
    /// Ends the reservation if `status.reservedUntil` equals this time.
    Expire(Timestamp),
}

impl StateChange {
    /// Whether a game's call makes an Allocated server unallocated. Such a change must not
    /// overwrite an allocation that was made after the call.
    pub fn ends_allocation(&self) -> bool {
        matches!(self, Self::Ready | Self::ReadyIfSeen | Self::Reserve { .. })
    }

    /// The subject of "CHANGE was dropped".
    pub fn description(&self) -> &'static str {
        match self {
            Self::Ready | Self::ReadyIfSeen => "Ready",
            Self::Reserve { .. } => "Reserve",
            Self::Allocate { .. } => "Allocate",
            Self::Reallocate { .. } => "the return to Allocated",
            Self::Shutdown => "Shutdown",
            Self::Unhealthy => "Unhealthy",
            Self::Expire(_) => "the end of the reservation",
        }
    }

    /// Applies the change to `server`. On error, `server` is unchanged.
    pub fn apply(
        &self,
        server: &mut GameServer,
        rules: &StateRules,
        now: Timestamp,
    ) -> WriteResult {
        if !rules.can_leave_terminal_state
            && let Some(reason) = server.terminal_reason()
        {
            return self.check_terminal_server(reason);
        }
        if self.is_obsolete(server) {
            return Ok(());
        }

        let annotations = &mut server.metadata.annotations;
        server.status.reserved_until = None;
        match self {
            Self::Ready | Self::ReadyIfSeen | Self::Expire(_) => mark_ready(server, rules),
            Self::Reserve { seconds } => {
                if *seconds > 0 {
                    let duration = SignedDuration::from_secs(MAX_RESERVATION_SECONDS.min(*seconds));
                    server.status.reserved_until = Some(Time(now + duration));
                }
                server.status.state = State::Reserved;
            }
            Self::Allocate { id } => {
                annotations.insert(LAST_ALLOCATED_ANNOTATION.to_owned(), id.clone());
                server.status.state = State::Allocated;
            }
            Self::Reallocate { id, epoch } => {
                annotations.insert(LAST_ALLOCATED_ANNOTATION.to_owned(), id.clone());
                if *epoch > read_epoch(annotations) {
                    annotations.insert(EPOCH_ANNOTATION.to_owned(), epoch.to_string());
                }
                server.status.state = State::Allocated;
            }
            Self::Shutdown => server.status.state = State::Shutdown,
            Self::Unhealthy => mark_unhealthy(server, rules, now),
        }
        Ok(())
    }

    /// The result of this change on a server that can no longer change its state.
    fn check_terminal_server(&self, reason: TerminalReason) -> WriteResult {
        let has_failed = matches!(
            reason,
            TerminalReason::State(State::Unhealthy | State::Error)
        );
        match self {
            Self::Unhealthy | Self::Expire(_) => Ok(()),
            Self::Shutdown if !has_failed => Ok(()),
            _ => Err(WriteError::Terminal(reason)),
        }
    }

    /// Whether the condition that caused this change no longer applies to `server`.
    fn is_obsolete(&self, server: &GameServer) -> bool {
        match self {
            Self::Expire(deadline) => server.reserved_until() != Some(*deadline),
            Self::Reallocate { .. } => server.status.state == State::Allocated,
            _ => false,
        }
    }
}

/// Sets the state to Ready, or to RequestReady if the controller has to make that transition.
fn mark_ready(server: &mut GameServer, rules: &StateRules) {
    let status = &mut server.status;
    if status.state.is_in_use() {
        let annotations = &mut server.metadata.annotations;
        let next_epoch = read_epoch(annotations).saturating_add(1);
        annotations.insert(EPOCH_ANNOTATION.to_owned(), next_epoch.to_string());
    }
    let has_node_address = !status.address.is_empty();
    // The node's addresses must come first in `status.addresses`.
    if has_node_address {
        add_pod_ips(status, &rules.pod_ips);
    }
    let can_write_ready = rules.is_local || (rules.can_write_ready && has_node_address);
    status.state = if can_write_ready || status.state == State::Ready {
        State::Ready
    } else {
        State::RequestReady
    };
}

fn mark_unhealthy(server: &mut GameServer, rules: &StateRules, now: Timestamp) {
    let is_before_ready = matches!(
        server.status.state,
        State::PortAllocation | State::Creating | State::Starting | State::Scheduled
    );
    if is_before_ready && rules.annotate_unhealthy_before_ready {
        let key = UNHEALTHY_BEFORE_READY_ANNOTATION.to_owned();
        server.metadata.annotations.insert(key, format!("{now:.0}"));
    }
    server.status.state = State::Unhealthy;
}

/// Adding `pod_ips` in the Ready patch saves the controller one write.
fn add_pod_ips(status: &mut GameServerStatus, pod_ips: &[String]) {
    for ip in pod_ips.iter().filter(|ip| !ip.is_empty()) {
        let address = Address {
            kind: POD_IP_ADDRESS.to_owned(),
            address: ip.clone(),
        };
        if !status.addresses.contains(&address) {
            status.addresses.push(address);
        }
    }
}
