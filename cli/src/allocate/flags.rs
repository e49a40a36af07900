//! Builds an allocation's spec from command-line flags.

use clap_complete::ArgValueCandidates;
use dromos_api::allocation::{
    AllocationSpec, CounterAction, Direction, Metadata, Selector, SelectorState,
};
use dromos_api::{LabelSelector, Scheduling, names};

use super::selector::parse_label_selector;
use crate::completion;
use crate::name::parse_name;

#[derive(clap::Args)]
pub struct Flags {
    /// Take a server of this Fleet
    #[arg(value_parser = parse_name, add = ArgValueCandidates::new(completion::list_fleets))]
    #[arg(required_unless_present_any = ["selector", "filename"])]
    fleet: Option<String>,
    /// Take a server with these labels, such as 'mode=ctf,region in (eu,us)'
    #[arg(short = 'l', long, value_parser = parse_label_selector)]
    selector: Option<LabelSelector>,
    /// Prefer a server that is Allocated already, and take a Ready one only if none has room
    #[arg(long)]
    reuse: bool,
    /// Ask for room in a counter, and add to it. The amount is 1 unless given. May be repeated
    #[arg(long, value_name = "NAME[=AMOUNT]", value_parser = parse_counter)]
    counter: Vec<(String, i64)>,
    /// Ask for room in a list, and add the value to it. May be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = parse_key_value)]
    list: Vec<(String, String)>,
    /// Put a label on the server. May be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = parse_key_value)]
    label: Vec<(String, String)>,
    /// Put an annotation on the server. May be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = parse_key_value)]
    annotation: Vec<(String, String)>,
    /// Spread matches over the nodes, instead of packing them
    #[arg(long)]
    distributed: bool,
    /// Let the namespace's GameServerAllocationPolicies choose the cluster
    #[arg(long)]
    multi_cluster: bool,
}

#[derive(Debug, thiserror::Error)]
enum FlagError {
    #[error("give a name, = and a value")]
    NotKeyValue,
    #[error("the amount must be a whole number above 0")]
    InvalidAmount,
    #[error("name the counter")]
    EmptyCounterName,
}

fn parse_key_value(text: &str) -> Result<(String, String), FlagError> {
    match text.split_once('=') {
        Some((key, value)) if !key.is_empty() => Ok((key.into(), value.into())),
        _ => Err(FlagError::NotKeyValue),
    }
}

/// Parses `NAME` or `NAME=AMOUNT`.
fn parse_counter(text: &str) -> Result<(String, i64), FlagError> {
    let (name, amount) = text.split_once('=').unwrap_or((text, "1"));
    let Ok(amount @ 1..) = amount.parse::<i64>() else {
        return Err(FlagError::InvalidAmount);
    };
    if name.is_empty() {
        return Err(FlagError::EmptyCounterName);
    }
    Ok((name.into(), amount))
}

impl Flags {
    pub fn into_spec(self) -> AllocationSpec {
        let mut spec = AllocationSpec {
            scheduling: if self.distributed {
                Scheduling::Distributed
            } else {
                Scheduling::Packed
            },
            metadata: Metadata {
                labels: self.label.into_iter().collect(),
                annotations: self.annotation.into_iter().collect(),
            },
            ..AllocationSpec::default()
        };
        spec.multi_cluster_setting.enabled = self.multi_cluster;
        let mut selector = Selector {
            labels: self.selector.unwrap_or_default(),
            ..Selector::default()
        };
        if let Some(fleet) = self.fleet {
            selector
                .labels
                .match_labels
                .insert(names::FLEET_LABEL.into(), fleet);
        }
        for (name, amount) in self.counter {
            // Repeated flags for one counter add up.
            let filter = selector.counters.entry(name.clone()).or_default();
            filter.min_available = filter.min_available.saturating_add(amount);
            let increment = CounterAction {
                action: Some(Direction::Increment),
                amount: Some(filter.min_available),
                capacity: None,
            };
            spec.counters.insert(name, increment);
        }
        for (name, value) in self.list {
            selector
                .lists
                .entry(name.clone())
                .or_default()
                .min_available += 1;
            spec.lists.entry(name).or_default().add_values.push(value);
        }
        if self.reuse {
            spec.selectors.push(Selector {
                game_server_state: SelectorState::Allocated,
                ..selector.clone()
            });
        }
        spec.selectors.push(selector);
        spec
    }
}
