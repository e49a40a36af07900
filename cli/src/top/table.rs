//! Renders a snapshot as a table.

use dromos_core::summary::{Row, Snapshot};

use crate::output::format_table;

/// Fills a cell that has no value, so that every line splits into as many fields as the header.
const EMPTY_CELL: &str = "-";

/// Returns the header, and a line for each row of `snapshot`.
pub fn render_table(snapshot: &Snapshot, shows_namespaces: bool) -> Vec<String> {
    let has_rates = snapshot
        .rows
        .iter()
        .any(|row| row.allocations_per_second.is_some());
    let allocations_title = if has_rates { "ALLOC/S" } else { "ALLOCATIONS" };
    let header = [
        "NAMESPACE",
        "NAME",
        "DESIRED",
        "READY",
        "ALLOCATED",
        "RESERVED",
        "STARTING",
        "FAILED",
        "UPDATED",
        allocations_title,
        "STATUS",
    ];
    let mut rows = vec![header.map(String::from).to_vec()];
    rows.extend(snapshot.rows.iter().map(format_cells));
    if !shows_namespaces {
        for cells in &mut rows {
            cells.remove(0);
        }
    }
    format_table(&rows)
}

fn format_cells(row: &Row) -> Vec<String> {
    let name = if row.name.is_empty() {
        "<none>"
    } else {
        &row.name
    };
    let desired = row.desired.map(|count| count.to_string());
    let updated = row.updated_percent.map(|percent| format!("{percent}%"));
    let allocations = match row.allocations_per_second {
        Some(rate) => Some(format!("{rate:.1}")),
        None => row.allocations.map(|count| count.to_string()),
    };
    let status = if row.status.is_empty() {
        EMPTY_CELL
    } else {
        &row.status
    };
    vec![
        row.namespace.to_string(),
        name.into(),
        desired.unwrap_or(EMPTY_CELL.into()),
        row.counts.ready.to_string(),
        row.counts.allocated.to_string(),
        row.counts.reserved.to_string(),
        row.counts.starting.to_string(),
        row.counts.failed.to_string(),
        updated.unwrap_or(EMPTY_CELL.into()),
        allocations.unwrap_or(EMPTY_CELL.into()),
        status.into(),
    ]
}
