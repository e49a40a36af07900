//! Finds why a Fleet has fewer Ready servers than expected.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use dromos_api::fleet::Condition;
use dromos_api::{Kind, State, names};

use super::context::{AutoscalerOverview, FleetContext};
use super::report::{Cause, Diagnosis, select_recent_warnings};
use super::server::{CHECK_CONTROLLER_REMEDIATION, diagnose_node, is_serving};
use super::termination::describe_failure_message;
use super::text::pluralize;
use crate::model::{Node, Server};
use crate::summary::{FleetOverview, StateCounts};

/// Each server takes several API requests to diagnose.
const MAX_DIAGNOSED_SERVERS: usize = 20;

/// Selects a sample of the `servers` that are neither serving nor terminating: the oldest of each
/// combination of state and GameServerSet, then the second oldest, and so on.
pub fn select_servers_to_diagnose(servers: &[Server]) -> Vec<&Server> {
    let mut candidates: Vec<&Server> = servers
        .iter()
        .filter(|server| !is_serving(server) && !server.is_terminating())
        .collect();
    candidates.sort_by_key(|server| server.meta.created_at);

    let mut group_sizes: BTreeMap<(State, Option<&str>), usize> = BTreeMap::new();
    let mut ranked_servers = Vec::new();
    for server in candidates {
        let group = (server.status.state, server.meta.label(names::SET_LABEL));
        let group_size = group_sizes.entry(group).or_default();
        *group_size += 1;
        ranked_servers.push((*group_size, server));
    }
    ranked_servers.sort_by_key(|(rank, _)| *rank);
    ranked_servers.truncate(MAX_DIAGNOSED_SERVERS);
    ranked_servers
        .into_iter()
        .map(|(_, server)| server)
        .collect()
}

/// Combines the causes from the Fleet's status, its servers, its autoscalers and its size, in that
/// order. `server_diagnoses` are of the servers that [`select_servers_to_diagnose`] returned.
pub fn diagnose_fleet(context: FleetContext, server_diagnoses: Vec<Diagnosis>) -> Diagnosis {
    let FleetContext {
        fleet,
        servers,
        mut autoscalers,
        nodes,
        mut events,
    } = context;
    let name = &*fleet.meta.key.name;
    autoscalers.retain(|autoscaler| autoscaler.spec.fleet_name == name);
    events.retain(|event| event.involved_object.uid == fleet.meta.uid);
    let mut counts = StateCounts::default();
    for server in &servers {
        counts.add_server(server);
    }

    let server_causes = group_server_causes(&servers, &nodes, server_diagnoses);
    let mut causes = Vec::new();
    causes.extend(diagnose_fleet_status(&fleet, !server_causes.is_empty()));
    causes.extend(server_causes);
    causes.extend(autoscalers.iter().filter_map(diagnose_autoscaler));
    causes.extend(diagnose_fleet_size(&fleet, counts, !autoscalers.is_empty()));

    Diagnosis {
        kind: Kind::FLEET.name,
        name: name.into(),
        is_healthy: causes.is_empty(),
        summary: format_summary(&fleet, counts),
        causes,
        warnings: select_recent_warnings(&events),
        read_errors: Vec::new(),
    }
}

fn format_summary(fleet: &FleetOverview, counts: StateCounts) -> String {
    let name = &fleet.meta.key.name;
    let desired = pluralize(fleet.spec.replicas, "server");
    let missing_count = fleet.spec.replicas - counts.ready - counts.allocated - counts.reserved;
    if missing_count > 0 {
        format!("Fleet {name} lacks {missing_count} of its {desired}: {counts}.")
    } else {
        format!("Fleet {name} has the {desired} that it asks for: {counts}.")
    }
}

/// Returns each distinct cause with the names of its servers, the most frequent first.
fn group_server_causes(
    servers: &[Server],
    nodes: &[Node],
    server_diagnoses: Vec<Diagnosis>,
) -> Vec<Cause> {
    let mut groups = Vec::new();
    // Servers that are serving have no diagnosis, but are unusable if their node is down.
    for node in nodes {
        let Some(cause) = diagnose_node(node) else {
            continue;
        };
        for server in servers {
            if *server.status.node_name == *node.meta.key.name && is_serving(server) {
                add_to_group(&mut groups, cause.clone(), &server.meta.key.name);
            }
        }
    }
    for diagnosis in server_diagnoses {
        for cause in diagnosis.causes {
            add_to_group(&mut groups, cause, &diagnosis.name);
        }
    }
    groups.sort_by_key(|group| Reverse(group.servers.len()));
    groups
}

fn add_to_group(groups: &mut Vec<Cause>, cause: Cause, server_name: &str) {
    match groups
        .iter_mut()
        .find(|group| group.summary == cause.summary)
    {
        Some(group) => group.servers.push(server_name.into()),
        None => groups.push(Cause {
            servers: vec![server_name.into()],
            ..cause
        }),
    }
}

fn get_ready_condition(conditions: &[Condition]) -> Condition {
    let ready = conditions
        .iter()
        .find(|condition| condition.kind == "Ready");
    ready.cloned().unwrap_or_default()
}

/// Returns the cause that the controller reports in the Fleet's status, unless the servers' causes
/// give it in more detail.
fn diagnose_fleet_status(fleet: &FleetOverview, has_server_causes: bool) -> Option<Cause> {
    if fleet.meta.is_deleting {
        return Some(Cause::new("The Fleet is being deleted."));
    }
    if fleet.status.observed_generation < fleet.meta.generation {
        let cause = Cause::new("The controller has not acted on the Fleet's latest change.");
        return Some(cause.with_remediation(CHECK_CONTROLLER_REMEDIATION));
    }
    let ready = get_ready_condition(&fleet.status.conditions);
    if ready.status == "True" {
        return None;
    }
    let cause = match ready.reason.as_str() {
        // An empty Fleet has no Ready condition until its template has worked.
        "" if fleet.spec.replicas == 0 => return None,
        "RollingOut" => Cause::new(format!(
            "A rollout is under way: {} of {} have the new template.",
            fleet.status.updated_replicas, fleet.status.aggregate.replicas
        )),
        "ServersFailing" => Cause::new("Its servers keep failing.")
            .with_detail(ready.message)
            .with_remediation(
                "New ones are made at a slower pace until one works. A changed template is tried \
                 at once.",
            ),
        "SetRefused" => {
            Cause::new("Kubernetes refused the Fleet's GameServerSet.").with_detail(ready.message)
        }
        _ if has_server_causes => return None,
        "Scaling" => Cause::new("Servers are being made or removed."),
        _ => describe_failure_message(&ready.message),
    };
    Some(cause)
}

fn diagnose_autoscaler(autoscaler: &AutoscalerOverview) -> Option<Cause> {
    let ready = get_ready_condition(&autoscaler.status.conditions);
    if ready.status != "False" {
        return None;
    }
    let name = &autoscaler.meta.key.name;
    Some(Cause::new(format!("The autoscaler {name} cannot scale it.")).with_detail(ready.message))
}

/// Returns a cause if the Fleet has its desired size, but no Ready server.
fn diagnose_fleet_size(
    fleet: &FleetOverview,
    counts: StateCounts,
    is_autoscaled: bool,
) -> Option<Cause> {
    let in_use_count = counts.allocated + counts.reserved;
    if counts.ready > 0 || in_use_count < fleet.spec.replicas {
        return None;
    }
    let summary = match fleet.spec.replicas {
        0 => "It is scaled to zero.",
        _ => "Every server is in use. Allocated and Reserved servers count towards replicas.",
    };
    let remediation = if is_autoscaled {
        "Its autoscaler sets its size: look at the policy's buffer and maximum.".into()
    } else {
        let name = &fleet.meta.key.name;
        format!("Run `kubectl scale fleet {name} --replicas=N`, or add a FleetAutoscaler.")
    };
    Some(Cause::new(summary).with_remediation(remediation))
}
