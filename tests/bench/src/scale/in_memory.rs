//! The real controller and allocator programs, with more servers than a real API server on one
//! machine could store.

use std::net::Ipv4Addr;
use std::process::Stdio;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use dromos_e2e::{
    Namespace, ResourceUsage, SYSTEM_NAMESPACE, get_build_directory, get_name, get_state,
    get_string, merge_json, wait_until,
};
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::process::{Child, Command};
use tokio::sync::watch;
use tokio::time::sleep;

use super::common::{
    FLEET_NAME, IDLE_DURATION, WAIT_TIMEOUT, list_first_servers, measure_allocation_latency,
};
use super::fake_api::{self, ApiState, ObjectGenerator};
use crate::report::{Figure, Table};

const SERVERS_PER_NODE: usize = 100;
/// In the stopped cluster's network namespace, where nothing else listens.
const ALLOCATOR_URL: &str = "http://127.0.0.1:8443/gameserverallocation";

/// Objects from the real cluster, so that the copies have the real size and shape.
pub struct ObjectTemplates {
    server: Value,
    pod: Value,
    node: Value,
    fleet: Value,
    set: Value,
    secrets: Vec<Value>,
    /// The EndpointSlice in which the allocator finds the controller.
    endpoints: Value,
    /// The controller's environment variables that have a literal `value` in the chart.
    variables: Vec<(String, String)>,
}

impl ObjectTemplates {
    pub async fn fetch(ns: &Namespace) -> Self {
        let server = list_first_servers(ns, 100)
            .await
            .into_iter()
            .find(|server| get_state(server) == "Ready");
        let server = server.expect("no server is Ready");
        let controller = ns.cluster.wait_for_leader().await;
        let variables = controller["spec"]["containers"][0]["env"]
            .as_array()
            .into_iter()
            .flatten();
        let variables = variables.filter_map(|variable| {
            let value = variable["value"].as_str()?;
            Some((get_string(variable, "/name").into(), value.into()))
        });
        let slices =
            ns.cluster
                .objects_in(SYSTEM_NAMESPACE, "discovery.k8s.io/v1", "EndpointSlice");
        let slice = slices
            .list_by_label("kubernetes.io/service-name=agones-controller-allocation")
            .await
            .remove(0);
        Self {
            endpoints: merge_json(
                slice,
                json!({"endpoints": [{"addresses": [Ipv4Addr::LOCALHOST]}]}),
            ),
            variables: variables.collect(),
            pod: ns.pods().get(get_name(&server)).await,
            node: ns
                .cluster
                .objects("v1", "Node")
                .get(get_string(&server, "/status/nodeName"))
                .await,
            fleet: ns.fleets().get(FLEET_NAME).await,
            set: ns.sets().list().await.remove(0),
            secrets: ns
                .cluster
                .objects_in(SYSTEM_NAMESPACE, "v1", "Secret")
                .list()
                .await,
            server,
        }
    }

    fn build_state(&self, size: usize) -> ApiState {
        let mut state = ApiState::default();
        let resize = |object: &Value| {
            merge_json(
                object.clone(),
                json!({"spec": {"replicas": size}, "status": null}),
            )
        };
        let singletons = [
            ("fleets", resize(&self.fleet)),
            ("gameserversets", resize(&self.set)),
            ("endpointslices", self.endpoints.clone()),
        ];
        let secrets = self
            .secrets
            .iter()
            .map(|secret| ("secrets", secret.clone()));
        for (plural, object) in secrets.chain(singletons) {
            state
                .objects
                .insert((plural.into(), get_name(&object).into()), object);
        }
        let node_count = size.div_ceil(SERVERS_PER_NODE);
        state.generators.extend([
            (
                "gameservers",
                self.build_generator(&self.server, size, SERVERS_PER_NODE),
            ),
            (
                "pods",
                self.build_generator(&self.pod, size, SERVERS_PER_NODE),
            ),
            ("nodes", self.build_generator(&self.node, node_count, 1)),
        ]);
        state
    }

    /// Generates `count` copies of `template` with unique names and UIDs, `per_node` on each node.
    /// In the JSON template, `§I` stands for the copy's index and `§N` for its node's index.
    fn build_generator(&self, template: &Value, count: usize, per_node: usize) -> ObjectGenerator {
        let mut json = template
            .to_string()
            .replace(&format!("\"{}\"", get_name(&self.node)), "\"node-§N\"");
        json = json.replace(
            get_name(&self.server),
            &format!("{}-§I", get_name(&self.set)),
        );
        for uid in
            [&self.server, &self.pod, &self.node].map(|object| get_string(object, "/metadata/uid"))
        {
            json = json.replace(uid, &format!("{}§I", &uid[..uid.len() - 12]));
        }
        let generate = Box::new(move |index: usize| {
            let object_index = format!("{index:012}");
            let node_index = (index / per_node).to_string();
            let mut segments = json.split('§');
            let mut copy = String::from(segments.next().unwrap_or_default());
            for segment in segments {
                let (placeholder, text) = segment.split_at(1);
                copy.push_str(if placeholder == "N" {
                    &node_index
                } else {
                    &object_index
                });
                copy.push_str(text);
            }
            copy
        });
        ObjectGenerator { count, generate }
    }
}

pub async fn measure(templates: &ObjectTemplates, size: usize, table: &Table) -> Result<()> {
    let api = Arc::new(watch::Sender::new(templates.build_state(size)));
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let kubeconfig = tempfile::NamedTempFile::new()?;
    let config = json!({
        "clusters": [
            {"name": "memory", "cluster": {"server": format!("http://{}", listener.local_addr()?)}},
        ],
        "contexts": [{"name": "memory", "context": {"cluster": "memory"}}],
        "current-context": "memory",
    });
    std::fs::write(&kubeconfig, config.to_string())?;
    let mut server_task = tokio::task::JoinSet::new();
    server_task.spawn(axum::serve(listener, fake_api::build_router(api.clone())).into_future());

    let spawn_role = |args: &str| -> std::io::Result<Child> {
        let mut command = Command::new(get_build_directory().join("dromos"));
        command
            .args(args.split(' '))
            .env_clear()
            .envs(templates.variables.clone());
        command
            .env("KUBECONFIG", kubeconfig.path())
            .env("PROBE_PORT", "0");
        command.stdout(Stdio::null()).kill_on_drop(true).spawn()
    };
    let started_at = Instant::now();
    let mut controller = spawn_role("controller --pod-name memory")?;
    let mut allocator = spawn_role("allocator --disable-tls true")?;
    let pid = controller.id().context("the controller exited")?;

    let client = Client::builder(TokioExecutor::new()).build_http::<String>();
    let request_body = json!({
        "namespace": "default",
        "gameServerSelectors": [{"matchLabels": {"agones.dev/fleet": FLEET_NAME}}],
    });
    let call = async || {
        let request = http::Request::post(ALLOCATOR_URL)
            .body(request_body.to_string())
            .expect("invalid request");
        client
            .request(request)
            .await
            .is_ok_and(|response| response.status() == 200)
    };
    while !call().await {
        ensure!(
            controller.try_wait()?.is_none() && allocator.try_wait()?.is_none(),
            "the controller or the allocator exited"
        );
        ensure!(
            started_at.elapsed() < WAIT_TIMEOUT,
            "no allocation succeeded within {WAIT_TIMEOUT:?}"
        );
        sleep(Duration::from_millis(20)).await;
    }
    let column = format!("{size} servers");
    let record = |row: &str, figure| table.record(row, column.as_str(), figure);
    record(
        "Start, until the first grant",
        Figure::Time(started_at.elapsed()),
    );
    let find_counted_fleet = async || {
        api.borrow()
            .find("fleets", FLEET_NAME)
            .filter(|fleet| fleet["status"]["replicas"] == size)
    };
    wait_until("the Fleet to count every server", find_counted_fleet).await;
    record(
        "Start, until the Fleet is counted",
        Figure::Time(started_at.elapsed()),
    );

    sleep(IDLE_DURATION).await;
    let before = ResourceUsage::measure_process(pid);
    record("CPU to start", Figure::Time(before.cpu_time));
    sleep(IDLE_DURATION).await;
    let after = ResourceUsage::measure_process(pid);
    record(
        "CPU at rest",
        Figure::Cores(
            after
                .cpu_time
                .saturating_sub(before.cpu_time)
                .div_duration_f64(IDLE_DURATION),
        ),
    );
    record(
        "The controller's resident memory",
        Figure::Bytes(after.resident_bytes),
    );
    let write_count = api
        .borrow()
        .writes
        .iter()
        .filter(|(plural, _)| plural == "gameservers" || plural == "pods")
        .count();
    ensure!(
        write_count == 1,
        "expected only the allocation's write to a server or Pod, but there were {write_count}"
    );
    measure_allocation_latency(column.as_str(), table, call).await;
    controller.kill().await?;
    Ok(allocator.kill().await?)
}
