//! A scripted API server for one GameServer, with fault injection.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use dromos_test_support::{TEST_TIMEOUT, get_state, merge_json};
use futures::StreamExt;
use http::{Request, Response};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};
use tempfile::NamedTempFile;
use tokio::net::TcpListener;
use tokio::process::Command;
use tokio::sync::watch;
use tower::BoxError;

/// A fault that is injected into one patch.
#[derive(Clone, Copy, Debug)]
pub enum Fault {
    /// Not stored. The response has this status and message.
    Reject(u16, &'static str),
    /// Not stored, and the connection breaks.
    LoseRequest,
    /// Stored, and the connection breaks.
    LoseResponse,
    /// Stored, and no response is sent.
    Hang,
    /// Another writer increments the counter `rooms` first.
    Conflict,
}

#[derive(Default)]
pub struct State {
    /// Every stored version, oldest first.
    /// Version `n` has `resourceVersion` `version_offset + n + 1`.
    pub history: Vec<Value>,
    version_offset: u128,
    pub is_deleted: bool,
    pub events: Vec<Value>,
    /// How many patches have arrived.
    pub patch_count: usize,
    /// How many lists have been read.
    pub list_count: usize,
    /// Delays the response to the second LIST, which follows the sidecar's initial one. The
    /// response has the object as it was when the request arrived.
    pub blocks_second_list: bool,
    /// Changing it ends every open watch without an error.
    pub watch_generation: usize,
    pub faults: VecDeque<Fault>,
    pub write_latency: Duration,
    /// Admission denies every patch that contains this text.
    pub denied_text: Option<&'static str>,
    /// Patches wait while this is set.
    pub blocks_writes: bool,
    /// Watches deliver no events while this is set.
    pub blocks_watches: bool,
    /// Every connection breaks while this is set.
    pub is_unreachable: bool,
    /// A watch from an older version gets 410 Gone.
    pub oldest_version: usize,
}

impl State {
    pub fn stored(&self) -> &Value {
        self.history.last().expect("there is a first version")
    }

    /// Adds `offset` to every resource version. Call it before the sidecar starts.
    pub fn set_version_offset(&mut self, offset: u128) {
        self.version_offset = offset;
        self.history[0]["metadata"]["resourceVersion"] = self.format_version(1).into();
    }

    fn format_version(&self, version_number: usize) -> String {
        (self.version_offset + version_number as u128).to_string()
    }

    pub fn store_change(&mut self, change: Value) {
        let version =
            json!({"metadata": {"resourceVersion": self.format_version(self.history.len() + 1)}});
        self.history.push(merge_json(
            merge_json(self.stored().clone(), change),
            version,
        ));
    }

    /// Stores an allocation with a new id that increments `rooms`, and returns the id.
    pub fn allocate(&mut self) -> String {
        let id = format!("allocation-{}", self.history.len());
        let room_count = self.room_count() + 1;
        self.store_change(json!({
            "metadata": {"annotations": {"agones.dev/last-allocated": id}},
            "status": {"state": "Allocated", "counters": {"rooms": {"count": room_count}}},
        }));
        id
    }

    pub fn room_count(&self) -> i64 {
        self.stored()["status"]["counters"]["rooms"]["count"]
            .as_i64()
            .expect("rooms has a count")
    }

    /// The states that the server has been in, without consecutive duplicates.
    pub fn list_states(&self) -> Vec<&str> {
        let mut states = self.history.iter().map(get_state).collect::<Vec<_>>();
        states.dedup();
        states
    }

    fn apply_patch(&mut self, patch: Value) -> Response<Body> {
        // Agones's sidecar sends a JSON patch, and Dromos's a merge patch.
        let mut server = self.stored().clone();
        let is_applied = match serde_json::from_value::<json_patch::Patch>(patch.clone()) {
            Ok(operations) => json_patch::patch(&mut server, &operations).is_ok(),
            Err(_) => {
                server = merge_json(server, patch.clone());
                true
            }
        };
        if self.is_deleted {
            return build_error_response(404, "not found");
        }
        let stored_version = &self.stored()["metadata"]["resourceVersion"];
        if !is_applied || server["metadata"]["resourceVersion"] != *stored_version {
            return build_error_response(409, "the object has been modified");
        }
        if self
            .denied_text
            .is_some_and(|text| patch.to_string().contains(text))
        {
            return build_error_response(
                403,
                "admission webhook \"rules\" denied the request: not that",
            );
        }
        server["metadata"]["resourceVersion"] = self.format_version(self.history.len() + 1).into();
        self.history.push(server);
        build_response(200, self.stored().to_string())
    }
}

#[derive(Clone)]
pub struct ApiServer {
    state: watch::Sender<State>,
    kubeconfig: Arc<NamedTempFile>,
}

impl ApiServer {
    /// Stores local mode's default server, with the merge patch `change` applied.
    pub async fn start(change: Value) -> Self {
        let server = serde_json::from_str(include_str!("../../../src/local/default.json")).unwrap();
        let as_stored = json!({
            "apiVersion": "agones.dev/v1", "kind": "GameServer",
            "metadata": {"resourceVersion": "1", "creationTimestamp": "2026-01-02T03:04:05Z"},
        });
        let state = State {
            history: vec![merge_json(merge_json(server, as_stored), change)],
            ..State::default()
        };
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let config = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "a",
            "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
            "clusters": [{"name": "a", "cluster": {"server": url}}],
            "users": [{"name": "a", "user": {}}],
        });
        let api = Self {
            state: watch::Sender::new(state),
            kubeconfig: Arc::new(NamedTempFile::new().unwrap()),
        };
        std::fs::write(api.kubeconfig.path(), config.to_string()).unwrap();
        tokio::spawn(api.clone().accept_connections(listener));
        api
    }

    /// The sidecar's command, with the variables that Dromos's controller sets.
    pub fn build_sidecar_command(&self) -> Command {
        let mut command = super::process::build_command();
        self.configure_command(&mut command)
            .env("DROMOS_WRITE_READY", "true");
        command
    }

    pub fn configure_command<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        command
            .envs([("GAMESERVER_NAME", "local"), ("POD_NAMESPACE", "default")])
            .env("KUBECONFIG", self.kubeconfig.path())
    }

    #[cfg(target_os = "linux")]
    pub fn get_kubeconfig_path(&self) -> &std::path::Path {
        self.kubeconfig.path()
    }

    pub fn state(&self) -> watch::Ref<'_, State> {
        self.state.borrow()
    }

    pub fn stored(&self) -> Value {
        self.state().stored().clone()
    }

    pub fn count_labels(&self) -> usize {
        let server = self.stored();
        server["metadata"]["labels"].as_object().unwrap().len()
    }

    /// Runs `update` on the state, and wakes every waiting request.
    pub fn update<T>(&self, update: impl FnOnce(&mut State) -> T) -> T {
        let mut output = None;
        self.state.send_modify(|state| output = Some(update(state)));
        output.unwrap()
    }

    pub async fn wait_until(&self, description: &str, condition: impl FnMut(&State) -> bool) {
        let result = tokio::time::timeout(TEST_TIMEOUT, self.wait_without_timeout(condition)).await;
        assert!(
            result.is_ok(),
            "timed out waiting for {description}; the server is {}",
            self.stored()
        );
    }

    pub async fn wait_for_state(&self, expected_state: &str) {
        self.wait_until(expected_state, |state| {
            get_state(state.stored()) == expected_state
        })
        .await;
    }

    async fn wait_without_timeout(&self, condition: impl FnMut(&State) -> bool) {
        let _ = self.state.subscribe().wait_for(condition).await;
    }

    async fn accept_connections(self, listener: TcpListener) {
        while let Ok((socket, _)) = listener.accept().await {
            socket.set_nodelay(true).unwrap();
            let api = self.clone();
            tokio::spawn(async move {
                let service = service_fn(|request| api.clone().handle_request(request));
                tokio::select! {
                    biased;
                    () = api.wait_without_timeout(|state| state.is_unreachable) => {}
                    _ = http1::Builder::new().serve_connection(TokioIo::new(socket), service) => {}
                }
            });
        }
    }

    async fn handle_request(self, request: Request<Incoming>) -> Result<Response<Body>, BoxError> {
        let (head, body) = request.into_parts();
        let body: Value =
            serde_json::from_slice(&body.collect().await?.to_bytes()).unwrap_or_default();
        let get_query_parameter = |name| {
            head.uri
                .query()?
                .split('&')
                .find_map(|pair| pair.strip_prefix(name))
        };
        let last_segment = head.uri.path().rsplit('/').next().unwrap_or_default();
        let response = match (head.method.as_str(), last_segment) {
            // In its own task, a patch is stored even if the sidecar disconnects.
            ("PATCH", "local") => tokio::spawn(self.handle_patch(body)).await??,
            ("POST", "events") => {
                let response = build_response(201, body.to_string());
                self.update(|state| state.events.push(body));
                response
            }
            // Only Agones's sidecar makes these three.
            ("GET", "version") => build_response(200, "{}"),
            ("GET", "local") => build_response(200, self.stored().to_string()),
            ("GET", "gameservers") if get_query_parameter("sendInitialEvents=").is_some() => {
                build_error_response(400, "list first")
            }
            ("GET", "gameservers") if get_query_parameter("watch=").is_some() => {
                let version: u128 = get_query_parameter("resourceVersion=").unwrap().parse()?;
                let version_number = version - self.state().version_offset;
                self.handle_watch(version_number.try_into()?)
            }
            ("GET", "gameservers") => self.handle_list().await,
            _ => build_error_response(403, "the role does not allow that"),
        };
        Ok(response)
    }

    async fn handle_list(&self) -> Response<Body> {
        let (list_number, list) = self.update(|state| {
            state.list_count += 1;
            let items = if state.is_deleted {
                vec![]
            } else {
                vec![state.stored()]
            };
            let version = state.format_version(state.history.len());
            let list = json!({"metadata": {"resourceVersion": version}, "items": items});
            (state.list_count, list)
        });
        self.wait_without_timeout(|state| list_number != 2 || !state.blocks_second_list)
            .await;
        build_response(200, list.to_string())
    }

    async fn handle_patch(self, patch: Value) -> Result<Response<Body>, BoxError> {
        let (fault, write_latency) = self.update(|state| {
            state.patch_count += 1;
            (state.faults.pop_front(), state.write_latency)
        });
        if !write_latency.is_zero() {
            tokio::time::sleep(write_latency).await;
        }
        self.wait_without_timeout(|state| !state.blocks_writes)
            .await;
        match fault {
            Some(Fault::Reject(status, message)) => {
                return Ok(build_error_response(status, message));
            }
            Some(Fault::LoseRequest) => return Err("lost".into()),
            Some(Fault::Conflict) => {
                self.update(|state| {
                    let rooms = json!({"count": state.room_count() + 1});
                    state.store_change(json!({"status": {"counters": {"rooms": rooms}}}));
                });
            }
            _ => {}
        }
        let response = self.update(|state| state.apply_patch(patch));
        match fault {
            Some(Fault::LoseResponse) => Err("lost".into()),
            Some(Fault::Hang) => std::future::pending().await,
            _ => Ok(response),
        }
    }

    fn handle_watch(self, last_version: usize) -> Response<Body> {
        if last_version < self.state().oldest_version {
            return build_response(
                200,
                format!(
                    "{}\n",
                    json!({"type": "ERROR", "object": {"kind": "Status", "code": 410}})
                ),
            );
        }
        let generation = self.state().watch_generation;
        let events =
            futures::stream::unfold((self, last_version), move |(api, next_index)| async move {
                let has_ended = |state: &State| state.watch_generation != generation;
                api.wait_without_timeout(|state| {
                    has_ended(state) || (!state.blocks_watches && state.history.len() > next_index)
                })
                .await;
                let event = {
                    let state = api.state();
                    if has_ended(&state) {
                        return None;
                    }
                    let kind = if state.is_deleted && next_index + 1 == state.history.len() {
                        "DELETED"
                    } else {
                        "MODIFIED"
                    };
                    json!({"type": kind, "object": state.history[next_index]})
                };
                Some((event, (api, next_index + 1)))
            });
        build_response(
            200,
            Body::from_stream(events.map(|event| Ok::<_, BoxError>(format!("{event}\n")))),
        )
    }
}

fn build_response(status: u16, body: impl Into<Body>) -> Response<Body> {
    Response::builder()
        .status(status)
        .header("content-type", "application/json")
        .body(body.into())
        .unwrap()
}

fn build_error_response(code: u16, message: &str) -> Response<Body> {
    let status = json!({
        "apiVersion": "v1", "kind": "Status",
        "status": "Failure", "code": code, "message": message,
    });
    build_response(code, status.to_string())
}
