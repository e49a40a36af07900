//! Computes the status of a server whose Pod has not terminated, with as few writes as possible.

use std::time::Duration;

use dromos_api::{Address, State, TerminationCode, names};
use jiff::Timestamp;

use super::action::{Action, Placement, StatusUpdate};
use super::observation::Observation;
use super::termination::get_ready_container_id;
use crate::model::{Node, Pod, Server};

/// A server whose Pod is bound within this delay skips the state Starting, which saves a write.
const STARTING_STATE_DELAY: Duration = Duration::from_secs(30);
/// The sidecar writes the Pod's IPs together with Ready. The controller writes them only if the
/// game container has run this long without becoming Ready.
const POD_IPS_WRITE_DELAY: Duration = Duration::from_secs(5);
/// How long a server's address must be missing from its node to count as lost. Kubelets and cloud
/// providers sometimes remove addresses briefly.
pub const ADDRESS_GRACE_PERIOD: Duration = Duration::from_secs(60);

/// Returns the action that updates the server's status from `pod` and its node.
pub fn compute_status_update(observation: &Observation<'_>, pod: &Pod) -> Action {
    if pod.node.is_empty() {
        return plan_unbound_pod(observation, pod);
    }
    let server = observation.server;
    let status = &server.status;
    let is_before_ready = status.state.is_before_ready();
    let mut update = StatusUpdate::default();
    let mut addresses = status.addresses.clone();
    let mut requeue_delay = None;

    let is_address_missing = observation
        .node
        .is_some_and(|node| lacks_address(node, &status.address));
    let is_address_lost =
        is_address_missing && observation.node_addresses_age >= ADDRESS_GRACE_PERIOD;
    let has_moved = status.node_name != pod.node || is_address_lost;
    if status.address.is_empty() || (has_moved && is_before_ready) {
        let Some(node) = observation.node else {
            // The node's watch event will trigger another reconcile.
            return Action::Wait(None);
        };
        let Some(address) = node.preferred_address() else {
            return Action::ReportBlocked(format!("node {} has no address", pod.node));
        };
        update.placement = Some(Placement::new(server, &pod.node, address));
        addresses = node.addresses.clone();
    } else if has_moved {
        let reason = format!("the server is no longer at {}", status.address);
        return Action::mark_unhealthy(TerminationCode::AddressLost, reason);
    } else if is_address_missing {
        requeue_delay = Some(ADDRESS_GRACE_PERIOD - observation.node_addresses_age);
    }

    update.state = match status.state {
        State::Creating | State::Starting => Some(State::Scheduled),
        State::RequestReady => Some(State::Ready),
        _ => None,
    };
    if status.state >= State::RequestReady {
        update.ready_container_id = find_unrecorded_container_id(server, pod);
    }

    append_pod_ips(&mut addresses, pod);
    if addresses != status.addresses {
        let write_delay = compute_pod_ips_write_delay(pod, observation.now);
        if !update.is_empty() || !is_before_ready || write_delay == Some(Duration::ZERO) {
            update.addresses = Some(addresses);
        } else {
            requeue_delay = [requeue_delay, write_delay].into_iter().flatten().min();
        }
    }

    if !update.is_empty() {
        return Action::UpdateStatus(update);
    }
    if is_before_ready && let Some(message) = &pod.failure_message {
        return Action::ReportBlocked(message.clone());
    }
    Action::Wait(requeue_delay)
}

fn plan_unbound_pod(observation: &Observation<'_>, pod: &Pod) -> Action {
    let remaining_delay =
        compute_remaining_delay(pod.meta.created_at, STARTING_STATE_DELAY, observation.now);
    match (observation.server.status.state, &pod.failure_message) {
        (State::Creating, None) if !remaining_delay.is_zero() => {
            Action::Wait(Some(remaining_delay))
        }
        (State::Creating, _) => Action::UpdateStatus(StatusUpdate {
            state: Some(State::Starting),
            ..StatusUpdate::default()
        }),
        // The scheduler reports a host port conflict only in its message.
        (State::Starting, Some(message)) if message.contains("free ports") => {
            Action::ReassignPorts(message.clone())
        }
        (_, Some(message)) => Action::ReportBlocked(message.clone()),
        (_, None) => Action::Wait(None),
    }
}

/// Whether `node` has a usable address, but not `address`.
fn lacks_address(node: &Node, address: &str) -> bool {
    let has_address = node.addresses.iter().any(|entry| entry.address == address);
    node.preferred_address().is_some() && !has_address
}

fn append_pod_ips(addresses: &mut Vec<Address>, pod: &Pod) {
    for ip in &pod.ips {
        let address = Address {
            kind: names::POD_IP_ADDRESS.into(),
            address: ip.clone(),
        };
        if !addresses.contains(&address) {
            addresses.push(address);
        }
    }
}

/// Returns the remainder of `POD_IPS_WRITE_DELAY`, or `None` if the game container is not running.
fn compute_pod_ips_write_delay(pod: &Pod, now: Timestamp) -> Option<Duration> {
    let started_at = pod.game.as_ref()?.state.running?.started_at;
    Some(compute_remaining_delay(
        started_at,
        POD_IPS_WRITE_DELAY,
        now,
    ))
}

/// Returns the ID of the running game container, if the kubelet could restart that container and
/// the server has no ready container annotation yet.
fn find_unrecorded_container_id(server: &Server, pod: &Pod) -> Option<String> {
    if !pod.game_restart.can_restart() || get_ready_container_id(server).is_some() {
        return None;
    }
    let game = pod.game.as_ref()?;
    if game.state.running.is_none() || game.id.is_empty() {
        return None;
    }
    Some(game.id.clone())
}

fn compute_remaining_delay(started_at: Timestamp, delay: Duration, now: Timestamp) -> Duration {
    let elapsed = Duration::try_from(now.duration_since(started_at)).unwrap_or_default();
    delay.saturating_sub(elapsed)
}
