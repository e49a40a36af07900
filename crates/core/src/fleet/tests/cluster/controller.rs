//! Applies the planners' plans to the simulated API server, as the controller's reconcilers do.

use dromos_api::fleet::ServerTemplate;
use dromos_api::{Kind, State, names};

use super::store::Simulation;
use crate::fleet::manifests::build_set_spec;
use crate::fleet::revision::encode_template;
use crate::fleet::{CreateResults, FleetView, HistoryPlan, Revision, plan_fleet};
use crate::model::{GameServerSet, Server};

const NODE_NAMES: [&str; 3] = ["a", "b", "c"];

impl Simulation {
    /// Delivers all watch events, and reconciles the Fleet and then each set once.
    pub fn reconcile_all(&mut self) {
        self.deliver_all_events();
        self.reconcile_fleet();
        for index in 0..self.sets.len() {
            self.reconcile_set(index);
        }
    }

    pub fn reconcile_fleet(&mut self) {
        let fleet_key = &self.fleet.meta.key;
        let view = self.index.begin_fleet_pass(fleet_key, self.now).unwrap();
        let plan = plan_fleet(&view);
        self.index.set_trial_mode(fleet_key, plan.is_trial);
        self.store_history(&view, &plan.history);
        if view.current_set.is_none() {
            self.create_set(&view.fleet.spec.template, plan.current_size);
        }
        if let Some((revision, size)) = &plan.set_to_restore {
            self.create_set(&revision.parse_template().unwrap(), *size);
        }
        if let Some(current_set) = &view.current_set {
            self.resize_set(&current_set.set, plan.current_size);
        }
        for (old_set, size) in view.old_sets.iter().zip(plan.old_sizes) {
            if size == 0 && !old_set.is_scaled_up() && old_set.is_empty() {
                self.delete_set(&old_set.set);
            } else {
                self.resize_set(&old_set.set, size);
            }
        }
    }

    fn store_history(&mut self, view: &FleetView, history: &HistoryPlan) {
        for record in history.iter_changed_records() {
            let (meta, data) = match &record.stored {
                Some(stored) => (stored.meta.clone(), stored.data.clone()),
                None => {
                    let data = encode_template(view.find_template(&record.template_hash));
                    (self.generate_meta(Kind::FLEET, &view.fleet.meta), data)
                }
            };
            let revision = Revision {
                meta,
                number: record.number,
                template_hash: record.template_hash.clone(),
                state: record.state.clone(),
                data,
            };
            self.write_revision(revision.meta.uid.clone(), Some(revision));
        }
        for revision in &history.expired_revisions {
            self.write_revision(revision.meta.uid.clone(), None);
        }
    }

    fn create_set(&mut self, template: &ServerTemplate, replicas: i64) {
        let fleet = self.fleet.clone();
        let set = GameServerSet {
            meta: self.generate_meta(Kind::FLEET, &fleet.meta),
            spec: build_set_spec(&fleet, template, replicas),
            ..GameServerSet::default()
        };
        self.write_set(set.meta.uid.clone(), Some(set));
    }

    fn resize_set(&mut self, set: &GameServerSet, replicas: i64) {
        if i64::from(set.spec.replicas) != replicas {
            let mut resized_set = set.clone();
            resized_set.spec.replicas = replicas as i32;
            self.write_set(set.meta.uid.clone(), Some(resized_set));
        }
    }

    fn delete_set(&mut self, set: &GameServerSet) {
        let mut servers = self.servers.values();
        let has_servers = servers.any(|server| server.meta.is_owned_by(&set.meta));
        assert!(!has_servers, "a set that has servers was deleted");
        self.write_set(set.meta.uid.clone(), None);
    }

    /// Reconciles one set. `index` wraps around their number.
    pub fn reconcile_set(&mut self, index: usize) {
        let Some(uid) = self
            .sets
            .keys()
            .nth(index % self.sets.len().max(1))
            .cloned()
        else {
            return;
        };
        let (set, plan) = self.index.begin_set_pass(&uid, self.now).unwrap();
        for _ in 0..plan.create_count {
            self.create_server(&set, plan.is_trial);
        }
        if plan.create_count > 0 {
            self.index
                .record_create_results(&uid, CreateResults::default(), self.now);
        }
        for observed in &plan.servers_to_remove {
            self.patch_server_if_unchanged(observed, |server| {
                let is_in_use = server.status.state.is_in_use();
                assert!(!is_in_use, "a server in use was shut down");
                server.status.state = State::Shutdown;
            });
        }
        for observed in &plan.servers_to_mark {
            let labels = plan.overflow.labels.clone();
            self.patch_server_if_unchanged(observed, |server| server.meta.labels.extend(labels));
        }
    }

    fn create_server(&mut self, set: &GameServerSet, is_trial: bool) {
        let mut server = Server {
            meta: self.generate_meta(Kind::SET, &set.meta),
            container: set.spec.template.spec.container.clone(),
            ..Server::default()
        };
        server.status.state = State::Scheduled;
        if is_trial {
            let annotations = &mut server.meta.annotations;
            annotations.insert(names::TRIAL_ANNOTATION.into(), "true".into());
        }
        let round_robin_node = NODE_NAMES[self.create_count % NODE_NAMES.len()];
        server.status.node_name = self.node_name.unwrap_or(round_robin_node).into();
        self.create_count += 1;
        self.write_server(server);
    }

    fn patch_server_if_unchanged(&mut self, observed: &Server, patch: impl FnOnce(&mut Server)) {
        if let Some(stored) = self.servers.get(&observed.meta.key)
            && stored.meta.resource_version == observed.meta.resource_version
        {
            let mut server = stored.clone();
            patch(&mut server);
            self.write_server(server);
        }
    }
}
