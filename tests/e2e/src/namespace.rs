//! A namespace for one test, and the locks that schedule tests on the shared cluster.

use std::fs::File;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::sync::{OnceCell, Semaphore, SemaphorePermit};

use crate::{
    Cluster, CommandOutput, GameClient, ResourceClient, failure_report, get_name, get_state,
    get_string, wait_until,
};

/// Limits the tests that load the shared cluster concurrently. More would starve the games' probes.
static ACTIVE_TEST_PERMITS: Semaphore = Semaphore::const_new(8);
/// Limits the mostly idle tests that are within `STARTUP_DURATION`, when they too cause load.
static STARTING_TEST_PERMITS: Semaphore = Semaphore::const_new(6);
const STARTUP_DURATION: Duration = Duration::from_secs(10);
const CLEANUP_TIMEOUT: Duration = Duration::from_secs(10);

/// A test's namespace, whose objects are deleted on drop. If the test failed, the objects, their
/// Events and the system's logs are printed first.
pub struct Namespace {
    pub name: String,
    pub cluster: Cluster,
    cluster_lock: Option<File>,
    active_test_permit: Option<SemaphorePermit<'static>>,
}

impl Namespace {
    /// Creates a namespace on the shared cluster. Call it once per test, and use
    /// [`Cluster::create_namespace`] for additional namespaces.
    pub async fn new(prefix: &str) -> Self {
        let permit = ACTIVE_TEST_PERMITS
            .acquire()
            .await
            .expect("the semaphore is never closed");
        let mut namespace = Self::create_with_lock(prefix, File::lock_shared).await;
        namespace.active_test_permit = Some(permit);
        namespace
    }

    /// Like [`Namespace::new`], for a test that mostly waits: it holds a permit only during
    /// startup.
    pub async fn new_idle(prefix: &str) -> Self {
        let permit = STARTING_TEST_PERMITS
            .acquire()
            .await
            .expect("the semaphore is never closed");
        // If the test ends sooner, its runtime drops this task and the permit.
        tokio::spawn(async move {
            tokio::time::sleep(STARTUP_DURATION).await;
            drop(permit);
        });
        Self::create_with_lock(prefix, File::lock_shared).await
    }

    /// Like [`Namespace::new`], for a test that disrupts the system: no other test runs
    /// concurrently. The test must leave the system working.
    pub async fn new_exclusive(prefix: &str) -> Self {
        let namespace = Self::create_with_lock(prefix, File::lock).await;
        namespace.cluster.wait_for_system_ready().await;
        namespace
    }

    /// Locks the kubeconfig file with `acquire_lock`, then creates the namespace. Shared file locks
    /// overtake a waiting exclusive lock, so exclusive tests run last.
    async fn create_with_lock(
        prefix: &str,
        acquire_lock: fn(&File) -> std::io::Result<()>,
    ) -> Self {
        static SYSTEM_READY: OnceCell<()> = OnceCell::const_new();
        let cluster = Cluster::shared().await;
        SYSTEM_READY
            .get_or_init(|| cluster.wait_for_system_ready())
            .await;
        let file = File::open(cluster.kubeconfig()).expect("cannot open the kubeconfig to lock it");
        let lock = tokio::task::spawn_blocking(move || acquire_lock(&file).map(|()| file))
            .await
            .unwrap()
            .expect("cannot lock the kubeconfig");
        let mut namespace = cluster.create_namespace(prefix).await;
        namespace.cluster_lock = Some(lock);
        namespace
    }

    pub fn objects(&self, api_version: &str, kind: &str) -> ResourceClient {
        self.cluster.objects_in(&self.name, api_version, kind)
    }

    pub fn game_servers(&self) -> ResourceClient {
        self.objects("agones.dev/v1", "GameServer")
    }

    pub fn sets(&self) -> ResourceClient {
        self.objects("agones.dev/v1", "GameServerSet")
    }

    pub fn fleets(&self) -> ResourceClient {
        self.objects("agones.dev/v1", "Fleet")
    }

    pub fn autoscalers(&self) -> ResourceClient {
        self.objects("autoscaling.agones.dev/v1", "FleetAutoscaler")
    }

    pub fn allocations(&self) -> ResourceClient {
        self.objects("allocation.agones.dev/v1", "GameServerAllocation")
    }

    pub fn pods(&self) -> ResourceClient {
        self.objects("v1", "Pod")
    }

    /// Creates `object`, using its `apiVersion` and `kind`.
    pub async fn create(&self, object: &Value) -> Value {
        self.objects(
            get_string(object, "/apiVersion"),
            get_string(object, "/kind"),
        )
        .create(object)
        .await
    }

    pub async fn kubectl(&self, args: &[&str]) -> CommandOutput {
        self.kubectl_with_input(args, "").await
    }

    pub async fn kubectl_with_input(&self, args: &[&str], input: &str) -> CommandOutput {
        self.cluster
            .kubectl_with_input(&[&["--namespace", &self.name], args].concat(), input)
            .await
    }

    /// Polls until GameServer `name` is in `state`. Use a watch for a transient state, such as
    /// Shutdown.
    pub async fn wait_for_state(&self, name: &str, state: &str) -> Value {
        let is_reached = |server: &Value| {
            let actual = get_state(server);
            let is_unreachable = actual != state && ["Error", "Unhealthy"].contains(&actual);
            assert!(
                !is_unreachable,
                "{name} is {actual}, and will never be {state}: {}",
                server["metadata"]["annotations"]
            );
            actual == state
        };
        self.game_servers()
            .wait_until(name, state, is_reached)
            .await
    }

    /// Creates a GameServer that runs the test game, and waits until it is Ready.
    pub async fn start_game(&self, server: &Value) -> GameClient {
        let created = self.game_servers().create(server).await;
        GameClient::from_status(&self.wait_for_state(get_name(&created), "Ready").await)
    }

    /// Lists the Events whose involved object is named `name`.
    pub async fn list_events(&self, name: &str) -> Vec<Value> {
        let mut events = self.objects("v1", "Event").list().await;
        events.retain(|event| event["involvedObject"]["name"] == name);
        events
    }

    /// Polls for an Event about the object `kind`/`name` whose message contains `substring`.
    pub async fn wait_for_event(&self, kind: &str, name: &str, substring: &str) -> Value {
        wait_until(
            &format!("an Event on {kind} {name} with a message containing {substring:?}"),
            async || {
                let mut events = self.list_events(name).await.into_iter();
                events.find(|event| {
                    event["involvedObject"]["kind"] == kind
                        && get_string(event, "/message").contains(substring)
                })
            },
        )
        .await
    }
}

impl Drop for Namespace {
    fn drop(&mut self) {
        if std::thread::panicking() {
            failure_report::print_report(&self.cluster, &self.name);
        }
        if self.name == "default" {
            return;
        }
        // Deleting the namespace would cause hundreds of API requests, more than most tests make.
        let resources = [
            self.autoscalers(),
            self.fleets(),
            self.sets(),
            self.game_servers(),
            self.pods(),
        ];
        let paths = resources.map(|resource| resource.path().to_owned());
        let client = self.cluster.client();
        let (done_sender, done_receiver) = std::sync::mpsc::channel();
        self.cluster.spawn(async move {
            for path in paths {
                delete_collection(&client, &path).await.ok();
            }
            done_sender.send(())
        });
        done_receiver.recv_timeout(CLEANUP_TIMEOUT).ok();
    }
}

/// Deletes every object at `path`, overriding the deletion guard if it rejects one.
async fn delete_collection(client: &kube::Client, path: &str) -> kube::Result<()> {
    let send = async |method: &str, path: &str, body: Vec<u8>| {
        let request = http::Request::builder().method(method).uri(path);
        let request = request
            .header("content-type", "application/merge-patch+json")
            .body(body);
        client
            .request::<Value>(request.expect("invalid request"))
            .await
    };
    if send("DELETE", path, Vec::new()).await.is_ok() {
        return Ok(());
    }
    let objects = send("GET", path, Vec::new()).await?;
    for object in objects["items"].as_array().into_iter().flatten() {
        let patch = build_force_delete_patch().to_string();
        send(
            "PATCH",
            &format!("{path}/{}", get_name(object)),
            patch.into_bytes(),
        )
        .await
        .ok();
    }
    send("DELETE", path, Vec::new()).await.map(drop)
}

fn build_force_delete_patch() -> Value {
    json!({"metadata": {"annotations": {"dromos/force-delete": "true"}}})
}

impl ResourceClient {
    /// Deletes object `name`, overriding the deletion guard that protects live matches.
    pub async fn force_delete(&self, name: &str) {
        self.patch(name, build_force_delete_patch()).await;
        self.delete(name).await;
    }
}

impl Cluster {
    /// Creates a namespace without acquiring a permit or the shared cluster's lock.
    pub async fn create_namespace(&self, prefix: &str) -> Namespace {
        let manifest = json!({"metadata": {"generateName": format!("{prefix}-")}});
        let created = self.objects("v1", "Namespace").create(&manifest).await;
        self.objects_in(get_name(&created), "v1", "ServiceAccount")
            .wait_until("default", "present", |_| true)
            .await;
        self.wrap_namespace(get_name(&created))
    }

    /// The namespace `default`, the only one in which Agones runs games by default. Its objects are
    /// not deleted on drop.
    pub fn default_namespace(&self) -> Namespace {
        self.wrap_namespace("default")
    }

    fn wrap_namespace(&self, name: &str) -> Namespace {
        failure_report::install_panic_hook();
        Namespace {
            name: name.into(),
            cluster: self.clone(),
            cluster_lock: None,
            active_test_permit: None,
        }
    }
}
