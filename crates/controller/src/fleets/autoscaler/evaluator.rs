//! Evaluates a policy, with its schedules and chain, and calls its webhooks and Wasm plugins.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use dromos_api::Kind;
use dromos_api::autoscaler::{Endpoint, Policy, Rule, WasmPolicy};
use dromos_core::autoscaler::{DesiredSize, FleetLoad};
use dromos_core::fleet::get_target_fleet_key;
use dromos_core::model::{Autoscaler, Key};
use dromos_plugins::HttpClient;
use uuid::Uuid;

use super::error::PolicyError;
use super::resources::{PolicyResources, RetainedPlugin};
use crate::fleets::context::FleetContext;

const MAX_RESPONSE_BYTES: usize = 1 << 20;

/// `Ok(None)` means that no schedule is active.
pub type Evaluation<'a> = Result<Option<Recommendation<'a>>, PolicyError>;

pub struct Recommendation<'a> {
    pub size: DesiredSize,
    /// The value for `lastAppliedPolicy`.
    pub policy_name: String,
    /// The innermost rule, which computed `size`.
    pub rule: Rule<'a>,
    pub is_from_chain: bool,
    /// The errors of the chain entries before the one that succeeded.
    pub chain_failures: Vec<String>,
}

/// Returns `None` if the Fleet with `fleet_key` does not exist or is being deleted.
pub fn read_fleet_load(context: &FleetContext, fleet_key: &Key) -> Option<FleetLoad> {
    let view = context.build_fleet_view(fleet_key)?;
    if view.fleet.meta.is_deleting {
        return None;
    }
    Some(FleetLoad::new(view, &context.demand.borrow()))
}

pub struct PolicyEvaluator<'a> {
    context: &'a FleetContext,
    resources: &'a PolicyResources,
    autoscaler: &'a Autoscaler,
    fleet_key: Key,
    /// Both maps are keyed by the index in the chain, since entries share no state.
    clients: HashMap<usize, HttpClient>,
    plugins: HashMap<usize, RetainedPlugin<'a>>,
}

impl<'a> PolicyEvaluator<'a> {
    pub fn new(
        context: &'a FleetContext,
        resources: &'a PolicyResources,
        autoscaler: &'a Autoscaler,
    ) -> Self {
        Self {
            context,
            resources,
            autoscaler,
            fleet_key: get_target_fleet_key(autoscaler),
            clients: HashMap::new(),
            plugins: HashMap::new(),
        }
    }

    /// Of a chain, the first entry that is active and succeeds decides.
    pub async fn evaluate_policy(&mut self) -> Evaluation<'a> {
        let policy = &self.autoscaler.spec.policy;
        let Some(Rule::Chain(entries)) = policy.get_rule() else {
            return self.evaluate_entry(0, policy).await;
        };
        let mut chain_failures = Vec::new();
        for (entry_index, entry) in entries.iter().enumerate() {
            let entry_id = if entry.id.is_empty() {
                entry_index.to_string()
            } else {
                entry.id.clone()
            };
            match self.evaluate_entry(entry_index, &entry.policy).await {
                Ok(Some(recommendation)) => {
                    return Ok(Some(Recommendation {
                        policy_name: format!("Chain:{entry_id}:{}", recommendation.policy_name),
                        is_from_chain: true,
                        chain_failures,
                        ..recommendation
                    }));
                }
                Ok(None) => {}
                Err(error) => chain_failures.push(format!("chain entry {entry_id}: {error}")),
            }
        }
        if chain_failures.is_empty() {
            Ok(None)
        } else {
            Err(PolicyError::ChainFailed(chain_failures))
        }
    }

    async fn evaluate_entry(&mut self, entry_index: usize, policy: &'a Policy) -> Evaluation<'a> {
        let mut rule = get_rule(policy)?;
        if let Rule::Schedule(schedule) = rule {
            let namespace = &self.fleet_key.namespace;
            let is_active = self.resources.check_schedule(namespace, schedule).await?;
            if !is_active {
                return Ok(None);
            }
            rule = get_rule(&schedule.policy)?;
        }
        Ok(Some(Recommendation {
            size: self.evaluate_rule(entry_index, rule).await?,
            policy_name: format!("{:?}", policy.kind),
            rule,
            is_from_chain: false,
            chain_failures: Vec::new(),
        }))
    }

    async fn evaluate_rule(
        &mut self,
        entry_index: usize,
        rule: Rule<'_>,
    ) -> Result<DesiredSize, PolicyError> {
        let Some(load) = read_fleet_load(self.context, &self.fleet_key) else {
            return Err(PolicyError::FleetMissing(self.fleet_key.clone()));
        };
        if let Some(size) = load.compute_required_size(rule)? {
            return Ok(size);
        }
        match rule {
            Rule::Capacity(kind, policy) => {
                let candidates = self
                    .context
                    .index
                    .read(|index| index.list_scale_down_candidates(&load.view.fleet));
                Ok(load.compute_scale_down(kind, policy, &candidates)?)
            }
            Rule::Webhook(endpoint) => self.call_webhook(entry_index, endpoint, &load).await,
            Rule::Wasm(wasm) => self.call_plugin(entry_index, wasm, &load).await,
            _ => Err(PolicyError::NestedTooDeeply),
        }
    }

    async fn call_webhook(
        &mut self,
        entry_index: usize,
        endpoint: &Endpoint,
        load: &FleetLoad,
    ) -> Result<DesiredSize, PolicyError> {
        let client = match self.clients.entry(entry_index) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(HttpClient::new(endpoint)?),
        };
        let request = encode_request(load);
        let response = client
            .call(Some(request.into()), MAX_RESPONSE_BYTES)
            .await?;
        Ok(load.parse_webhook_response(&response)?)
    }

    async fn call_plugin(
        &mut self,
        entry_index: usize,
        wasm: &WasmPolicy,
        load: &FleetLoad,
    ) -> Result<DesiredSize, PolicyError> {
        let namespace = &self.fleet_key.namespace;
        let (mut plugin, permit) = match self.plugins.remove(&entry_index) {
            Some(retained_plugin) => retained_plugin.wait_for_execution().await,
            None => self.resources.load_plugin(namespace, wasm).await?,
        };
        let request = encode_request(load);
        let result = plugin.call(&wasm.function, request, permit).await;
        if let Some(retained_plugin) = self.resources.retain_plugin(namespace, plugin) {
            self.plugins.insert(entry_index, retained_plugin);
        } else {
            let message = "The namespace's Wasm plugins exceed their memory share, \
                so this one is loaded for each call";
            let events = &self.context.controller.events;
            events.record_warning(
                Kind::AUTOSCALER,
                &self.autoscaler.meta,
                "WasmUnloaded",
                message,
            );
        }
        let response = result.map_err(|cause| PolicyError::PluginCall {
            function: wasm.function.clone(),
            cause,
        })?;
        Ok(load.parse_plugin_response(&response)?)
    }
}

fn get_rule(policy: &Policy) -> Result<Rule<'_>, PolicyError> {
    policy
        .get_rule()
        .ok_or(PolicyError::MissingSettings(policy.kind))
}

fn encode_request(load: &FleetLoad) -> Vec<u8> {
    load.encode_review_request(&Uuid::new_v4().to_string())
}
