//! The deletion guard's reads. All are uncached, because a cache could miss an allocation that
//! preceded the DELETE.

use std::sync::Arc;

use dromos_api::{Kind, Settings, State};
use dromos_core::model::{Key, Meta};
use dromos_k8s::{ApiClient, ApiError, FairSemaphore, Scope, ignore_not_found};
use serde::Deserialize;

const READ_CONCURRENCY_PER_NAMESPACE: usize = 4;
const READ_CONCURRENCY: usize = 16;

#[derive(Deserialize)]
struct PartialObject {
    metadata: Meta,
}

/// Reads metadata from the API server, with bounded concurrency.
pub struct UncachedReader {
    client: ApiClient,
    pub settings: Arc<Settings>,
    read_permits: FairSemaphore,
}

impl UncachedReader {
    pub fn new(client: ApiClient, settings: Arc<Settings>) -> Self {
        Self {
            client,
            settings,
            read_permits: FairSemaphore::new(READ_CONCURRENCY_PER_NAMESPACE, READ_CONCURRENCY),
        }
    }

    /// Returns `None` if the object does not exist.
    pub async fn get_metadata(&self, kind: Kind, key: &Key) -> Result<Option<Meta>, ApiError> {
        let _permit = self.read_permits.acquire(&key.namespace).await;
        let response = self.client.get_with_kind::<PartialObject>(kind, key).await;
        Ok(ignore_not_found(response)?.map(|object| object.metadata))
    }

    /// Also true if `namespace` does not exist.
    pub async fn is_namespace_terminating(&self, namespace: &str) -> Result<bool, ApiError> {
        let key = Key::new("", namespace);
        let metadata = self.get_metadata(Kind::NAMESPACE, &key).await?;
        Ok(metadata.is_none_or(|metadata| metadata.is_deleting))
    }

    /// An empty `namespace` means all namespaces.
    pub async fn list_objects(&self, kind: Kind, namespace: &str) -> Result<Vec<Meta>, ApiError> {
        let _permit = self.read_permits.acquire(namespace).await;
        let scope = Scope::namespace(namespace);
        self.client.list_metadata(kind, &scope).await
    }

    /// Lists the Allocated and Reserved servers that are not terminating. An empty `namespace`
    /// means all namespaces.
    pub async fn list_live_servers(&self, namespace: &str) -> Result<Vec<Meta>, ApiError> {
        let _permit = self.read_permits.acquire(namespace).await;
        let mut servers = Vec::new();
        // In this order, a server that moves from Reserved to Allocated between the two requests
        // is in at least one list.
        for state in [State::Reserved, State::Allocated] {
            let scope = Scope::namespace(namespace).with_field("status.state", state.as_str());
            servers.extend(self.client.list_metadata(Kind::GAME_SERVER, &scope).await?);
        }
        servers.retain(|server| !server.is_deleting);
        Ok(servers)
    }
}
