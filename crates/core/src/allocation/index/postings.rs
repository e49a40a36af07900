//! An inverted index from a label, list value, namespace or node to the servers that have it.
//!
//! Its results may contain false positives, so the caller must check each candidate.

use std::collections::{BTreeSet, HashMap};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

use dromos_api::Operator;
use dromos_api::allocation::Selector;

use crate::allocation::ids::ServerId;
use crate::model::Server;

#[derive(Hash)]
enum Term<'a> {
    Node(&'a str),
    Namespace(&'a str),
    Label {
        namespace: &'a str,
        key: &'a str,
        value: &'a str,
    },
    ListValue {
        namespace: &'a str,
        key: &'a str,
        value: &'a str,
    },
}

/// Servers by the hash of a [`Term`]. A hash collision only adds candidates.
#[derive(Default)]
pub struct Postings(HashMap<u64, BTreeSet<ServerId>>);

impl Postings {
    pub fn update(&mut self, server_id: ServerId, old: Option<&Server>, new: Option<&Server>) {
        if let (Some(old), Some(new)) = (old, new)
            && have_same_terms(old, new)
        {
            return;
        }
        let old_hashes = old.map_or_default(compute_term_hashes);
        let new_hashes = new.map_or_default(compute_term_hashes);
        for term_hash in old_hashes.difference(&new_hashes) {
            let server_ids = self.0.entry(*term_hash).or_default();
            server_ids.remove(&server_id);
            if server_ids.is_empty() {
                self.0.remove(term_hash);
            }
        }
        for term_hash in new_hashes.difference(&old_hashes) {
            self.0.entry(*term_hash).or_default().insert(server_id);
        }
    }

    pub fn find_servers_on_node(&self, node_name: &str) -> Vec<ServerId> {
        self.get_posting_list(&Term::Node(node_name))
            .map_or_default(|server_ids| server_ids.iter().copied().collect())
    }

    /// Returns a superset of the servers that match `selector`: those that satisfy its most
    /// selective condition.
    pub fn find_candidates(&self, namespace: &str, selector: &Selector) -> BTreeSet<ServerId> {
        let mut best_lists: Vec<&BTreeSet<ServerId>> = Vec::new();
        let mut best_count = usize::MAX;
        for alternatives in list_conditions(namespace, selector) {
            let posting_lists: Vec<_> = alternatives
                .iter()
                .filter_map(|term| self.get_posting_list(term))
                .collect();
            let server_count = posting_lists.iter().map(|list| list.len()).sum();
            if server_count < best_count {
                best_lists = posting_lists;
                best_count = server_count;
            }
        }
        best_lists.into_iter().flatten().copied().collect()
    }

    fn get_posting_list(&self, term: &Term) -> Option<&BTreeSet<ServerId>> {
        self.0.get(&compute_hash(term))
    }
}

pub fn compute_hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(value)
}

/// Returns the indexed conditions of `selector`. A matching server has at least one term of each.
fn list_conditions<'a>(
    namespace: &'a str,
    selector: &'a Selector,
) -> impl Iterator<Item = Vec<Term<'a>>> {
    let to_label_term = move |key, value| Term::Label {
        namespace,
        key,
        value,
    };
    let labels = &selector.labels;
    let label_conditions = labels
        .match_labels
        .iter()
        .map(move |(key, value)| vec![to_label_term(key, value)]);
    let expression_conditions = labels
        .match_expressions
        .iter()
        .filter(|requirement| requirement.operator == Operator::In)
        .map(move |requirement| {
            let values = requirement.values.iter();
            values
                .map(|value| to_label_term(&requirement.key, value))
                .collect()
        });
    let list_conditions = selector
        .lists
        .iter()
        .filter(|(_, list)| !list.contains_value.is_empty())
        .map(move |(key, list)| {
            vec![Term::ListValue {
                namespace,
                key,
                value: &list.contains_value,
            }]
        });
    label_conditions
        .chain(expression_conditions)
        .chain(list_conditions)
        .chain([vec![Term::Namespace(namespace)]])
}

fn have_same_terms(old: &Server, new: &Server) -> bool {
    old.meta.labels == new.meta.labels
        && old.status.node_name == new.status.node_name
        && old.status.lists == new.status.lists
}

fn compute_term_hashes(server: &Server) -> BTreeSet<u64> {
    let namespace = &*server.meta.key.namespace;
    let label_terms = server.meta.labels.iter().map(|(key, value)| Term::Label {
        namespace,
        key,
        value,
    });
    let list_terms = server.status.lists.iter().flat_map(|(key, list)| {
        list.values.iter().map(move |value| Term::ListValue {
            namespace,
            key,
            value,
        })
    });
    let location_terms = [
        Term::Namespace(namespace),
        Term::Node(&server.status.node_name),
    ];
    label_terms
        .chain(list_terms)
        .chain(location_terms)
        .map(compute_hash)
        .collect()
}
