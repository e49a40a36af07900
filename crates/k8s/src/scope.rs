//! Which objects of a kind a list or a cache covers.

use std::sync::Arc;

use dromos_api::Settings;
use kube::core::params::ListParams;

/// Namespaces and selectors.
#[derive(Clone, Debug, Hash)]
pub struct Scope {
    /// An empty name means all namespaces.
    pub(crate) namespaces: Vec<Arc<str>>,
    pub(crate) label_selector: Option<String>,
    pub(crate) field_selector: Option<String>,
    /// Whether a namespace that responds 403 is skipped. Deleting a namespace also deletes the
    /// RoleBinding that allows the list.
    pub(crate) skips_forbidden: bool,
}

impl Scope {
    /// All namespaces, or a cluster-scoped kind.
    pub fn cluster() -> Self {
        Self::namespace("")
    }

    /// One namespace.
    pub fn namespace(namespace: &str) -> Self {
        Self {
            namespaces: vec![namespace.into()],
            label_selector: None,
            field_selector: None,
            skips_forbidden: false,
        }
    }

    /// The namespaces where game servers may run. A confined install has no access to others.
    pub fn game_namespaces(settings: &Settings) -> Self {
        let mut namespaces: Vec<Arc<str>> = settings
            .namespaces
            .iter()
            .map(|name| name.as_str().into())
            .collect();
        namespaces.sort();
        namespaces.dedup();
        if namespaces.is_empty() {
            return Self::cluster();
        }
        Self {
            namespaces,
            skips_forbidden: true,
            ..Self::cluster()
        }
    }

    /// Narrows the scope to the objects that match the label `selector`.
    pub fn with_label_selector(mut self, selector: &str) -> Self {
        append_requirement(&mut self.label_selector, selector);
        self
    }

    /// Narrows the scope to the objects named `name`.
    pub fn with_name(self, name: &str) -> Self {
        self.with_field("metadata.name", name)
    }

    /// Narrows the scope to the objects whose field at `path` equals `value`.
    pub fn with_field(mut self, path: &str, value: &str) -> Self {
        append_requirement(&mut self.field_selector, &format!("{path}={value}"));
        self
    }

    pub(crate) fn to_list_params(&self) -> ListParams {
        ListParams {
            label_selector: self.label_selector.clone(),
            field_selector: self.field_selector.clone(),
            ..ListParams::default()
        }
    }
}

fn append_requirement(selector: &mut Option<String>, requirement: &str) {
    let selector = selector.get_or_insert_default();
    if !selector.is_empty() {
        selector.push(',');
    }
    selector.push_str(requirement);
}
