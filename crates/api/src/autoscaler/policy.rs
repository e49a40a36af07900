//! The policies of a FleetAutoscaler.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Endpoint, SchedulePolicy};
use crate::fleet::IntOrPercent;
use crate::{Map, PriorityKind, null_as_default};

/// How to size the Fleet. `type` names the one other field that is read.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
pub struct Policy {
    /// Which policy applies.
    #[serde(rename = "type")]
    pub kind: PolicyKind,
    /// Keeps a number of servers beyond the Allocated ones.
    pub buffer: Option<BufferPolicy>,
    /// Keeps free capacity in a counter, summed over the Fleet.
    pub counter: Option<CapacityPolicy>,
    /// Keeps free capacity in a list, summed over the Fleet.
    pub list: Option<CapacityPolicy>,
    /// An HTTP endpoint that returns the size: either `url` or `service`.
    pub webhook: Option<Endpoint>,
    /// An Extism plugin that returns the size.
    pub wasm: Option<WasmPolicy>,
    /// Applies another policy at certain times.
    #[schemars(skip)]
    pub schedule: Option<Box<SchedulePolicy>>,
    /// Policies in order. The first that is active and succeeds decides.
    #[schemars(skip)]
    pub chain: Option<Vec<ChainEntry>>,
}

/// The `type` of a policy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum PolicyKind {
    /// Reads `buffer`.
    Buffer,
    /// Reads `counter`.
    Counter,
    /// Reads `list`.
    List,
    /// Reads `webhook`.
    Webhook,
    /// Reads `wasm`.
    Wasm,
    /// Reads `schedule`.
    Schedule,
    /// Reads `chain`.
    Chain,
}

/// A policy's type together with its settings.
#[derive(Clone, Copy, Debug)]
pub enum Rule<'a> {
    /// A Buffer policy.
    Buffer(&'a BufferPolicy),
    /// A Counter or List policy.
    Capacity(PriorityKind, &'a CapacityPolicy),
    /// A Webhook policy.
    Webhook(&'a Endpoint),
    /// A Wasm policy.
    Wasm(&'a WasmPolicy),
    /// A Schedule policy.
    Schedule(&'a SchedulePolicy),
    /// A Chain policy.
    Chain(&'a [ChainEntry]),
}

impl Policy {
    /// None if the field that `type` names is missing.
    pub fn get_rule(&self) -> Option<Rule<'_>> {
        Some(match self.kind {
            PolicyKind::Buffer => Rule::Buffer(self.buffer.as_ref()?),
            PolicyKind::Counter => Rule::Capacity(PriorityKind::Counter, self.counter.as_ref()?),
            PolicyKind::List => Rule::Capacity(PriorityKind::List, self.list.as_ref()?),
            PolicyKind::Webhook => Rule::Webhook(self.webhook.as_ref()?),
            PolicyKind::Wasm => Rule::Wasm(self.wasm.as_ref()?),
            PolicyKind::Schedule => Rule::Schedule(self.schedule.as_ref()?),
            PolicyKind::Chain => Rule::Chain(self.chain.as_ref()?),
        })
    }
}

/// Keeps a number of servers beyond the Allocated ones.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BufferPolicy {
    /// A number of servers, or a percentage of the Fleet.
    #[serde(default)]
    pub buffer_size: IntOrPercent,
    /// The minimum size of the Fleet.
    #[serde(default)]
    #[schemars(range(min = 0, max = i32::MAX))]
    pub min_replicas: i32,
    /// The maximum size of the Fleet.
    #[schemars(range(min = 1, max = i32::MAX))]
    pub max_replicas: i32,
}

/// Keeps free capacity in a counter or list, summed over the Fleet.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CapacityPolicy {
    /// A counter or list of the Fleet's template.
    pub key: String,
    /// The free capacity to keep: a number, or a percentage.
    pub buffer_size: IntOrPercent,
    /// The minimum total capacity.
    #[serde(default)]
    #[schemars(range(min = 0))]
    pub min_capacity: i64,
    /// The maximum total capacity.
    #[schemars(range(min = 1))]
    pub max_capacity: i64,
}

/// Asks an Extism plugin for the size.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
pub struct WasmPolicy {
    /// Where the module is downloaded from.
    pub from: WasmSource,
    /// The exported function to call.
    #[serde(default = "default_function")]
    #[schemars(extend("x-default" = default_function()))]
    pub function: String,
    /// Values that the plugin can read.
    #[serde(default, deserialize_with = "null_as_default")]
    pub config: Map,
    /// The module's SHA-256, in hex. Any other module is rejected.
    #[serde(default)]
    #[schemars(regex(pattern = "^[a-fA-F0-9]{64}$"))]
    pub hash: String,
}

fn default_function() -> String {
    "scale".into()
}

/// Where the module is fetched from.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
pub struct WasmSource {
    /// The module's endpoint: either `url` or `service`.
    pub url: Endpoint,
}

/// One policy of a chain.
#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct ChainEntry {
    /// Names the entry in `lastAppliedPolicy`.
    #[serde(default)]
    pub id: String,
    /// Any policy but another chain.
    #[serde(flatten)]
    pub policy: Policy,
}
