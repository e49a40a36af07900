//! A client for one namespace of one cluster, with error messages for an operator.

use anyhow::{Context, anyhow};
use dromos_api::{Kind, null_as_default};
use dromos_core::model::Key;
use dromos_k8s::{ApiClient, ignore_not_found};
use kube::api::ListParams;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};

const PAGE_SIZE: u32 = 500;

pub struct Connection {
    pub client: ApiClient,
    /// Empty for all namespaces.
    pub namespace: String,
    /// The API server's host and port.
    pub server_address: String,
}

#[derive(Deserialize)]
#[serde(bound = "T: DeserializeOwned")]
struct Page<T> {
    metadata: kube::core::ListMeta,
    #[serde(deserialize_with = "null_as_default")]
    items: Vec<T>,
}

impl Connection {
    /// Returns `None` if the object does not exist.
    pub async fn find_object<T: DeserializeOwned>(
        &self,
        kind: Kind,
        name: &str,
    ) -> anyhow::Result<Option<T>> {
        let key = Key::new(self.get_namespace(kind), name);
        ignore_not_found(self.client.get_with_kind(kind, &key).await)
            .map_err(|error| error.kind)
            .with_context(|| {
                format!(
                    "cannot read {} {name} at {}",
                    kind.name, self.server_address
                )
            })
    }

    /// Fetches all pages of the list.
    pub async fn list_objects<T: DeserializeOwned>(
        &self,
        kind: Kind,
        filter: ListParams,
    ) -> anyhow::Result<Vec<T>> {
        let mut items = Vec::new();
        let mut params = filter.limit(PAGE_SIZE);
        loop {
            let page = self.fetch_page(kind, &params).await?;
            items.extend(page.items);
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                return Ok(items);
            }
        }
    }

    /// Returns an error unless `kind` is installed and the user may list it.
    pub async fn check_list_access(&self, kind: Kind) -> anyhow::Result<()> {
        self.fetch_page::<IgnoredAny>(kind, &ListParams::default().limit(1))
            .await?;
        Ok(())
    }

    async fn fetch_page<T: DeserializeOwned>(
        &self,
        kind: Kind,
        params: &ListParams,
    ) -> anyhow::Result<Page<T>> {
        let response = self
            .client
            .list(kind, self.get_namespace(kind), params)
            .await;
        let page = ignore_not_found(response)
            .map_err(|error| error.kind)
            .with_context(|| format!("cannot list {} at {}", kind.plural, self.server_address))?;
        page.ok_or_else(|| self.build_not_installed_error(kind))
    }

    pub fn build_not_installed_error(&self, kind: Kind) -> anyhow::Error {
        anyhow!(
            "the cluster at {} has no {}: is Dromos installed there?",
            self.server_address,
            kind.plural
        )
    }

    /// Returns an empty string if `kind` is cluster-scoped.
    fn get_namespace(&self, kind: Kind) -> &str {
        let is_cluster_scoped = kind == Kind::NODE || kind == Kind::NAMESPACE;
        if is_cluster_scoped {
            ""
        } else {
            &self.namespace
        }
    }
}
