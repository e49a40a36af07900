//! Dromos's resources and their rules: types, defaults, validation, states, counters and lists.
//!
//! Nothing here does I/O, so the webhooks, the controller, the allocator and the sidecar share each
//! rule.

#![deny(missing_docs)]

pub mod allocation;
pub mod autoscaler;
pub mod crd;
pub mod epoch;
pub mod fleet;
pub mod metadata;
pub mod names;
pub mod patch;
pub mod reserved;
pub mod size;
pub mod template;

mod capacity;
mod duration;
mod field_errors;
mod gameserver;
mod kind;
mod priority;
mod quantity;
mod resource;
mod selector;
mod settings;
mod state;
mod termination;
mod time;

pub use capacity::{Counter, DEFAULT_CAPACITY, List, ListError, Players};
pub use duration::{DurationError, parse_duration};
pub use field_errors::{FieldError, FieldErrorKind, FieldErrors};
pub use gameserver::*;
pub use kind::{HasKind, Kind, OwnerReference};
pub use priority::{Priority, PriorityKind, PriorityOrder};
pub use resource::{Admit, Map, ObjectMeta, Resource, null_as_default};
pub use selector::{LabelSelector, Operator, Requirement};
pub use settings::{
    NamespaceError, PluginSettings, PortRange, PortRangeError, Settings, SidecarSettings,
};
pub use state::State;
pub use termination::TerminationCode;
pub use time::Time;

/// Every CustomResourceDefinition that the chart installs.
pub fn build_crds() -> Vec<crd::Definition> {
    [
        vec![gameserver::build_definition()],
        fleet::build_definitions(),
        autoscaler::build_definitions(),
        allocation::build_definitions(),
    ]
    .concat()
}
