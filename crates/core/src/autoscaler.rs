//! The decisions of a FleetAutoscaler. The controller adds the timers and the calls of policies.
//!
//! ```text
//! FleetLoad --policy--> DesiredSize --Stabilizer--> the Fleet's replicas, and the status
//! ```

mod load;
mod review;
mod sizing;
mod stabilizer;
mod status;

pub use load::FleetLoad;
pub use review::ReviewError;
pub use sizing::{Bound, DesiredSize, SizingError};
pub use stabilizer::{Stabilizer, StabilizerSettings};
pub use status::{PolicyState, is_newly_limited, update_status_size, update_status_state};
