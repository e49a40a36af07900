//! The Fleets and servers at one instant, aggregated by Fleet.

use std::collections::BTreeMap;
use std::sync::Arc;

use dromos_api::{State, names};
use serde::Serialize;

use super::fleet_overview::FleetOverview;
use super::state_counts::StateCounts;
use crate::model::{Key, Server};

/// The figures of one Fleet, or of a namespace's servers that have no Fleet.
#[derive(Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Row {
    /// The namespace of the Fleet and its servers.
    pub namespace: Arc<str>,
    /// The Fleet's name. Empty for the servers that have no Fleet.
    pub name: Arc<str>,
    /// The Fleet's `spec.replicas`.
    pub desired: Option<i64>,
    /// Counted from the servers, and not read from the Fleet's status.
    #[serde(flatten)]
    pub counts: StateCounts,
    /// The percentage of the Fleet's servers that have its current template.
    pub updated_percent: Option<i64>,
    /// The number of allocations since the Fleet was created.
    pub allocations: Option<i64>,
    /// Set by [`History::record`](super::History::record).
    pub allocations_per_second: Option<f64>,
    /// `Ready`, or else the reason of the Reconciling condition.
    pub status: String,
    /// The message of the Ready condition.
    pub message: String,
    /// Whether the Stalled condition is true.
    #[serde(skip)]
    pub is_stalled: bool,
}

/// One row for each Fleet, and the totals.
#[derive(Serialize)]
pub struct Snapshot {
    /// Sorted by namespace and name.
    #[serde(rename = "fleets")]
    pub rows: Vec<Row>,
    /// The sum over all rows.
    pub total: StateCounts,
}

/// Returns the key of the row in which `server` is counted.
pub fn get_row_key(server: &Server) -> Key {
    let fleet_name = server.meta.label(names::FLEET_LABEL).unwrap_or_default();
    Key::new(server.meta.key.namespace.clone(), fleet_name)
}

/// Whether the change from `old` to `new` enters the state Allocated.
pub fn is_allocation(old: &Server, new: &Server) -> bool {
    old.status.state != State::Allocated && new.status.state == State::Allocated
}

impl Snapshot {
    /// Counts each of `servers` in the row of its Fleet, even if that Fleet is not in `fleets`.
    pub fn new(fleets: &[Arc<FleetOverview>], servers: &[Arc<Server>]) -> Self {
        let mut rows: BTreeMap<Key, Row> = fleets
            .iter()
            .map(|fleet| (fleet.meta.key.clone(), Row::from_fleet(fleet)))
            .collect();
        let mut total = StateCounts::default();
        for server in servers {
            let row = rows
                .entry(get_row_key(server))
                .or_insert_with_key(Row::from_key);
            row.counts.add_server(server);
            total.add_server(server);
        }
        Self {
            rows: rows.into_values().collect(),
            total,
        }
    }
}

impl Row {
    fn from_key(key: &Key) -> Self {
        Self {
            namespace: key.namespace.clone(),
            name: key.name.clone(),
            ..Self::default()
        }
    }

    fn from_fleet(fleet: &FleetOverview) -> Self {
        let status = &fleet.status;
        let get_condition = |kind| {
            let condition = status
                .conditions
                .iter()
                .find(|condition| condition.kind == kind);
            condition.cloned().unwrap_or_default()
        };
        let ready = get_condition("Ready");
        let status_label = if ready.status == "True" {
            ready.kind
        } else {
            get_condition("Reconciling").reason
        };
        let updated_percent = status
            .updated_replicas
            .saturating_mul(100)
            .checked_div(status.aggregate.replicas);
        Self {
            desired: Some(fleet.spec.replicas),
            updated_percent,
            allocations: Some(status.allocations),
            status: status_label,
            message: ready.message,
            is_stalled: get_condition("Stalled").status == "True",
            ..Self::from_key(&fleet.meta.key)
        }
    }

    /// The row's namespace and name.
    pub fn key(&self) -> Key {
        Key::new(self.namespace.clone(), self.name.clone())
    }
}
