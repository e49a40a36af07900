//! The figures behind `dromos top`: server counts for each Fleet, and allocation rates over time.

mod fleet_overview;
mod history;
mod snapshot;
mod state_counts;

pub use fleet_overview::{FleetOverview, FleetSize};
pub use history::{History, Sample, TimeSeries};
pub use snapshot::{Row, Snapshot, get_row_key, is_allocation};
pub use state_counts::StateCounts;
