//! A Kubernetes API client that represents objects as JSON.

use std::fmt;

use futures::StreamExt;
use futures::stream::BoxStream;
use http::Request;
use kube::api::{
    DeleteParams, GetParams, ListParams, Patch, PatchParams, PostParams, WatchEvent, WatchParams,
};
use serde_json::{Value, json};

use crate::{Cluster, TEST_TIMEOUT, get_name, get_string, merge_json, wait_until};

/// A failed API request. `code` is the HTTP status, or 0 if there was no response.
#[derive(Clone, Debug)]
pub struct RequestError {
    pub code: u16,
    pub message: String,
}

impl fmt::Display for RequestError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.code, self.message)
    }
}

impl std::error::Error for RequestError {}

impl Cluster {
    /// A client for a cluster-scoped `kind`, or for a namespaced `kind` in all namespaces.
    pub fn objects(&self, api_version: &str, kind: &str) -> ResourceClient {
        ResourceClient::new(self, api_version, kind, None)
    }

    pub fn objects_in(&self, namespace: &str, api_version: &str, kind: &str) -> ResourceClient {
        ResourceClient::new(self, api_version, kind, Some(namespace))
    }

    /// Sends a request to the API server. A PATCH is a merge patch, and a null `body` is omitted.
    pub async fn request(
        &self,
        method: &str,
        path: &str,
        body: &Value,
    ) -> Result<Value, RequestError> {
        let media_type = if method == "PATCH" {
            "application/merge-patch+json"
        } else {
            "application/json"
        };
        let body = if body.is_null() {
            Vec::new()
        } else {
            body.to_string().into_bytes()
        };
        self.send(
            Request::builder()
                .method(method)
                .uri(path)
                .header("content-type", media_type)
                .body(body),
        )
        .await
    }

    /// Sends a custom request, such as one with `Impersonate-User`.
    pub async fn send(
        &self,
        request: Result<Request<Vec<u8>>, impl fmt::Debug>,
    ) -> Result<Value, RequestError> {
        let client = self.client();
        match tokio::time::timeout(
            TEST_TIMEOUT,
            client.request(request.expect("invalid request")),
        )
        .await
        {
            Ok(Ok(response)) => Ok(response),
            Ok(Err(kube::Error::Api(status))) => Err(RequestError {
                code: status.code,
                message: status.message,
            }),
            Ok(Err(error)) => Err(RequestError {
                code: 0,
                message: error.to_string(),
            }),
            Err(_) => Err(RequestError {
                code: 0,
                message: format!("no response within {TEST_TIMEOUT:?}"),
            }),
        }
    }
}

/// A client for one kind, in one namespace or in all.
#[derive(Clone)]
pub struct ResourceClient {
    cluster: Cluster,
    requests: kube::core::Request,
}

impl ResourceClient {
    fn new(cluster: &Cluster, api_version: &str, kind: &str, namespace: Option<&str>) -> Self {
        let kind = kube::core::GroupVersionKind::gvk("", "", kind);
        let plural = kube::core::ApiResource::from_gvk(&kind).plural;
        let root = if api_version.contains('/') {
            "apis"
        } else {
            "api"
        };
        let scope = namespace.map_or_default(|name| format!("namespaces/{name}/"));
        let requests = kube::core::Request::new(format!("/{root}/{api_version}/{scope}{plural}"));
        Self {
            cluster: cluster.clone(),
            requests,
        }
    }

    /// The collection's URL path, for [`Cluster::request`].
    pub fn path(&self) -> &str {
        &self.requests.url_path
    }

    fn expect_success<T>(&self, action: &str, result: Result<T, RequestError>) -> T {
        result.unwrap_or_else(|error| panic!("cannot {action} in {}: {error}", self.path()))
    }

    fn ignore_not_found(&self, action: &str, result: Result<Value, RequestError>) -> Option<Value> {
        match result {
            Err(RequestError { code: 404, .. }) => None,
            result => Some(self.expect_success(action, result)),
        }
    }

    /// Gets object `name`, or returns `None` if it does not exist.
    pub async fn find(&self, name: &str) -> Option<Value> {
        self.ignore_not_found(
            "get",
            self.cluster
                .send(self.requests.get(name, &GetParams::default()))
                .await,
        )
    }

    pub async fn get(&self, name: &str) -> Value {
        self.find(name)
            .await
            .unwrap_or_else(|| panic!("{}/{name} does not exist", self.path()))
    }

    pub async fn list(&self) -> Vec<Value> {
        self.list_by_label("").await
    }

    /// Lists the objects that match `selector`, such as `agones.dev/fleet=a`.
    pub async fn list_by_label(&self, selector: &str) -> Vec<Value> {
        let list = self
            .cluster
            .send(self.requests.list(&ListParams::default().labels(selector)))
            .await;
        serde_json::from_value(self.expect_success("list", list)["items"].take())
            .expect("invalid list items")
    }

    pub async fn try_create(&self, object: &Value) -> Result<Value, RequestError> {
        self.cluster
            .send(
                self.requests
                    .create(&PostParams::default(), object.to_string().into_bytes()),
            )
            .await
    }

    pub async fn create(&self, object: &Value) -> Value {
        self.expect_success("create", self.try_create(object).await)
    }

    /// A server-side apply, which takes ownership of conflicting fields.
    pub async fn try_apply(&self, object: &Value) -> Result<Value, RequestError> {
        let params = PatchParams::apply("dromos-tests").force();
        self.cluster
            .send(
                self.requests
                    .patch(get_name(object), &params, &Patch::Apply(object)),
            )
            .await
    }

    pub async fn apply(&self, object: &Value) -> Value {
        self.expect_success("apply", self.try_apply(object).await)
    }

    /// A merge patch. For a subresource, pass `name/status` or `name/scale`.
    pub async fn try_patch(&self, name: &str, patch: Value) -> Result<Value, RequestError> {
        self.cluster
            .request("PATCH", &format!("{}/{name}", self.path()), &patch)
            .await
    }

    pub async fn patch(&self, name: &str, patch: Value) -> Value {
        self.expect_success("patch", self.try_patch(name, patch).await)
    }

    /// Requests deletion without waiting for it. Succeeds if the object does not exist.
    pub async fn delete(&self, name: &str) {
        self.ignore_not_found(
            "delete",
            self.cluster
                .send(self.requests.delete(name, &DeleteParams::background()))
                .await,
        );
    }

    /// Deletes with no grace period, as Kubernetes does to the Pods of a deleted node.
    pub async fn delete_immediately(&self, name: &str) {
        let params = DeleteParams::background().grace_period(0);
        self.ignore_not_found(
            "delete",
            self.cluster.send(self.requests.delete(name, &params)).await,
        );
    }

    /// Polls until object `name` exists and satisfies `predicate`, and returns it.
    pub async fn wait_until(
        &self,
        name: &str,
        description: &str,
        predicate: impl Fn(&Value) -> bool,
    ) -> Value {
        wait_until(
            &format!("{}/{name} to be {description}", self.path()),
            async || match self.find(name).await {
                Some(object) if predicate(&object) => Ok(object),
                Some(object) => Err(format!(
                    "the object was {}",
                    merge_json(object, json!({"metadata": {"managedFields": null}}))
                )),
                None => Err("the object did not exist".into()),
            },
        )
        .await
    }

    pub async fn wait_for_deletion(&self, name: &str) {
        wait_until(
            &format!("{}/{name} to be deleted", self.path()),
            async || self.find(name).await.is_none(),
        )
        .await;
    }

    /// Watches subsequent changes. The API server closes a watch after about five minutes.
    pub async fn watch(&self) -> Watch {
        let list = self
            .cluster
            .send(self.requests.list(&ListParams::default().limit(1)))
            .await;
        let list = self.expect_success("list", list);
        let params = WatchParams::default().disable_bookmarks();
        let request = self
            .requests
            .watch(&params, get_string(&list, "/metadata/resourceVersion"))
            .expect("invalid watch request");
        let events = self
            .cluster
            .client()
            .request_events(request)
            .await
            .expect("cannot start the watch");
        Watch(events.boxed())
    }
}

/// A stream of watch events.
pub struct Watch(BoxStream<'static, kube::Result<WatchEvent<Value>>>);

impl Watch {
    /// Returns the next event's type (`ADDED`, `MODIFIED` or `DELETED`) and object. Panics after
    /// [`TEST_TIMEOUT`].
    pub async fn next(&mut self) -> (&'static str, Value) {
        match tokio::time::timeout(TEST_TIMEOUT, self.0.next())
            .await
            .expect("timed out waiting for a watch event")
        {
            Some(Ok(WatchEvent::Added(object))) => ("ADDED", object),
            Some(Ok(WatchEvent::Modified(object))) => ("MODIFIED", object),
            Some(Ok(WatchEvent::Deleted(object))) => ("DELETED", object),
            other => panic!("the watch ended: {other:?}"),
        }
    }

    /// Skips events until an object satisfies `predicate`, and returns it. Panics after
    /// [`TEST_TIMEOUT`].
    pub async fn wait_until(
        &mut self,
        description: &str,
        mut predicate: impl FnMut(&Value) -> bool,
    ) -> Value {
        let search = async {
            loop {
                let (_, object) = self.next().await;
                if predicate(&object) {
                    return object;
                }
            }
        };
        tokio::time::timeout(TEST_TIMEOUT, search)
            .await
            .unwrap_or_else(|_| {
                panic!("timed out after {TEST_TIMEOUT:?} watching for {description}")
            })
    }
}
