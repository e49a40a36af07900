//! Fetches the objects that a diagnosis needs. If an optional one cannot be read, the error is
//! recorded and the diagnosis proceeds without it.

use std::time::Duration;

use dromos_api::{HasKind, Kind, names};
use dromos_core::diagnosis::{Event, FleetContext, LogSource, PodLookup, ServerContext};
use dromos_core::model::{CacheEntry, Node, RawObject, Server};
use dromos_core::summary::FleetOverview;
use dromos_k8s::build_collection_path;
use futures::AsyncReadExt;
use kube::api::{ListParams, LogParams};
use parking_lot::Mutex;

use crate::connection::Connection;

const MAX_LOG_LINES: i64 = 5;
const MAX_LOG_BYTES: i64 = 16 * 1024;
const LOG_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Fetcher {
    pub connection: Connection,
    /// The first error for each kind.
    read_errors: Mutex<Vec<(Kind, String)>>,
}

impl Fetcher {
    pub fn new(connection: Connection) -> Self {
        Self {
            connection,
            read_errors: Mutex::default(),
        }
    }

    pub fn into_read_errors(self) -> Vec<String> {
        let read_errors = self.read_errors.into_inner();
        read_errors
            .into_iter()
            .map(|(_, message)| message)
            .collect()
    }

    pub async fn fetch_server_context(&self, server: Server) -> ServerContext {
        let name = &server.meta.key.name;
        let (pod, node, events) = tokio::join!(
            self.connection.find_object(Kind::POD, name),
            self.find_node(&server.status.node_name),
            self.list_events(name)
        );
        let pod = match self.record_error(Kind::POD, pod) {
            Some(Some(pod)) => PodLookup::Found(pod),
            Some(None) => PodLookup::NotFound,
            None => PodLookup::Failed,
        };
        ServerContext::new(server, pod, node, events)
    }

    /// Returns an error only if the servers of `fleet` cannot be listed.
    pub async fn fetch_fleet_context(&self, fleet: FleetOverview) -> anyhow::Result<FleetContext> {
        let name = &fleet.meta.key.name;
        let member_filter = ListParams::default().labels(&format!("{}={name}", names::FLEET_LABEL));
        let (servers, autoscalers, nodes, events) = tokio::join!(
            self.list_objects(member_filter),
            self.list_objects(ListParams::default()),
            self.list_objects(ListParams::default()),
            self.list_events(name),
        );
        Ok(FleetContext {
            fleet,
            servers: servers?,
            autoscalers: self
                .record_error(Kind::AUTOSCALER, autoscalers)
                .unwrap_or_default(),
            nodes: self.record_error(Kind::NODE, nodes).unwrap_or_default(),
            events,
        })
    }

    pub async fn find_object<T: CacheEntry + HasKind>(
        &self,
        name: &str,
    ) -> anyhow::Result<Option<T>> {
        let object: Option<RawObject> = self.connection.find_object(T::KIND, name).await?;
        Ok(object.map(T::from_raw).transpose()?)
    }

    async fn list_objects<T: CacheEntry + HasKind>(
        &self,
        filter: ListParams,
    ) -> anyhow::Result<Vec<T>> {
        let objects: Vec<RawObject> = self.connection.list_objects(T::KIND, filter).await?;
        let parsed: Result<Vec<T>, _> = objects.into_iter().map(T::from_raw).collect();
        Ok(parsed?)
    }

    /// Returns the Events about all objects named `name`, oldest first.
    pub async fn list_events(&self, name: &str) -> Vec<Event> {
        let filter = ListParams::default().fields(&format!("involvedObject.name={name}"));
        let result = self.connection.list_objects(Kind::EVENT, filter).await;
        let mut events: Vec<Event> = self.record_error(Kind::EVENT, result).unwrap_or_default();
        events.sort_by_key(Event::timestamp);
        events
    }

    async fn find_node(&self, name: &str) -> Option<Node> {
        if name.is_empty() {
            return None;
        }
        let result = self.find_object(name).await;
        self.record_error(Kind::NODE, result).flatten()
    }

    /// Returns the lines that arrive before an error or `LOG_TIMEOUT`. There are none if the log
    /// no longer exists or the user may not read it.
    pub async fn fetch_log_tail(&self, pod_name: &str, source: &LogSource) -> Vec<String> {
        let params = LogParams {
            container: Some(source.container.clone()),
            previous: source.is_previous_run,
            tail_lines: Some(MAX_LOG_LINES),
            limit_bytes: Some(MAX_LOG_BYTES),
            ..LogParams::default()
        };
        let mut bytes = Vec::new();
        let read_log = async {
            let pods_path = build_collection_path(Kind::POD, &self.connection.namespace);
            let request = kube::core::Request::new(pods_path).logs(pod_name, &params)?;
            let client = self.connection.client.kube_client();
            let mut stream = client.request_stream(request).await?;
            stream.read_to_end(&mut bytes).await?;
            anyhow::Ok(())
        };
        _ = tokio::time::timeout(LOG_TIMEOUT, read_log).await;
        String::from_utf8_lossy(&bytes)
            .lines()
            .map(String::from)
            .collect()
    }

    /// Converts `result` to an `Option`, and records its error if that is the first for `kind`.
    fn record_error<T>(&self, kind: Kind, result: anyhow::Result<T>) -> Option<T> {
        if let Err(error) = &result {
            let mut read_errors = self.read_errors.lock();
            let is_first = read_errors
                .iter()
                .all(|(recorded_kind, _)| *recorded_kind != kind);
            if is_first {
                read_errors.push((kind, format!("{error:#}")));
            }
        }
        result.ok()
    }
}
