//! A handle to one cluster: the shared one, or one that the test starts.

use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures::TryFutureExt;
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Client, Config};
use tempfile::TempDir;
use tokio::process::Command;
use tokio::sync::OnceCell;

use crate::network::Network;
use crate::{CommandOutput, get_build_directory, get_project_path};

#[derive(Clone, Debug)]
pub struct ClusterOptions {
    /// If false, only the control plane starts, and no Pods run.
    pub has_node: bool,
    /// Records writes for [`Cluster::read_audit_log`], at some cost to the API server.
    pub has_audit_log: bool,
    /// The CPU weight of all Pods together, as a multiple of the control plane's.
    pub pod_weight: u32,
    pub api_server_flags: String,
    pub manager_flags: String,
}

impl Default for ClusterOptions {
    fn default() -> Self {
        Self {
            has_node: true,
            has_audit_log: true,
            pod_weight: 64,
            api_server_flags: String::new(),
            manager_flags: String::new(),
        }
    }
}

/// Clones share one cluster. A cluster that the test started stops when its last clone is dropped.
#[derive(Clone)]
pub struct Cluster(Arc<ClusterInner>);

struct ClusterInner {
    kubeconfig: PathBuf,
    /// The state directory of an isolated cluster, which `tests/cluster/cluster` runs.
    state_directory: Option<PathBuf>,
    config: Config,
    client: Client,
    network: Network,
    _owned: Option<OwnedCluster>,
}

/// The temporary directory of a cluster that this process started. Dropping it stops the cluster.
struct OwnedCluster(TempDir);

impl OwnedCluster {
    fn state_directory(&self) -> PathBuf {
        self.0.path().join("state")
    }
}

impl Drop for OwnedCluster {
    fn drop(&mut self) {
        let status = build_script_command(&self.state_directory())
            .arg("down")
            .status();
        if !status.is_ok_and(|status| status.success()) {
            eprintln!(
                "the cluster in {} did not stop",
                self.state_directory().display()
            );
        }
    }
}

fn build_script_command(state_directory: &Path) -> std::process::Command {
    let mut command = std::process::Command::new(get_project_path("tests/cluster/cluster"));
    command.env("CLUSTER_DIR", state_directory);
    command
}

impl Cluster {
    /// The address of an isolated cluster's node. Pods reach a test's own listeners there.
    pub const NODE_IP: Ipv4Addr = Ipv4Addr::new(10, 77, 0, 1);

    /// Returns the shared cluster, and moves the calling thread into its network namespace. Only
    /// `DROMOS_TEST_*` variables select it, so no test can reach the user's current context.
    pub async fn shared() -> Self {
        static SHARED: OnceCell<Cluster> = OnceCell::const_new();
        let connect = async || {
            let read_path_variable = |name| std::env::var_os(name).map(PathBuf::from);
            match (
                read_path_variable("DROMOS_TEST_CLUSTER"),
                read_path_variable("DROMOS_TEST_KUBECONFIG"),
            ) {
                (Some(state_directory), _) => {
                    Self::connect(
                        state_directory.join("kubeconfig"),
                        Some(state_directory),
                        None,
                    )
                    .await
                }
                (None, Some(kubeconfig)) => Self::connect(kubeconfig, None, None).await,
                (None, None) => panic!(
                    "this test needs a cluster: run `cargo xtask test` (see docs/testing.md)"
                ),
            }
        };
        let cluster = SHARED.get_or_init(connect).await.clone();
        cluster.enter_network();
        cluster
    }

    /// Starts an isolated cluster with the built images loaded and nothing installed. The handle
    /// works from any thread. Call [`Cluster::enter_network`] before connecting sockets to Pods and
    /// Services.
    pub async fn start(options: ClusterOptions) -> Self {
        let owned =
            OwnedCluster(TempDir::with_prefix("dromos-").expect("cannot create a directory"));
        let state_directory = owned.state_directory();
        let mut command = Command::from(build_script_command(&state_directory));
        command.arg("up");
        if !options.has_node {
            command.arg("--no-node");
        }
        command
            .env(
                "CLUSTER_AUDIT",
                if options.has_audit_log { "on" } else { "off" },
            )
            .env("CLUSTER_POD_WEIGHT", options.pod_weight.to_string())
            .env("APISERVER_FLAGS", options.api_server_flags)
            .env("MANAGER_FLAGS", options.manager_flags);
        run_checked(&mut command).await;
        let cluster = Self::connect(
            state_directory.join("kubeconfig"),
            Some(state_directory),
            Some(owned),
        )
        .await;
        if options.has_node {
            cluster
                .load_images(&get_build_directory().join("images"))
                .await;
        }
        cluster
    }

    async fn connect(
        kubeconfig: PathBuf,
        state_directory: Option<PathBuf>,
        owned: Option<OwnedCluster>,
    ) -> Self {
        let network = Network::new(state_directory.as_deref());
        let file = Kubeconfig::read_from(&kubeconfig)
            .unwrap_or_else(|error| panic!("cannot read {}: {error}", kubeconfig.display()));
        let mut config = Config::from_custom_kubeconfig(file, &KubeConfigOptions::default())
            .await
            .expect("invalid kubeconfig context");
        config.default_retry = false;
        if state_directory.is_some() {
            config.proxy_url = None;
        }
        let client = {
            let _runtime_guard = network.runtime.enter();
            let inner_client = Client::try_from(config.clone()).expect("cannot build the client");
            let runtime = network.runtime.clone();
            // Connections must be opened on the cluster's thread, which also outlives every test.
            let service = tower::service_fn(move |request| {
                let inner_client = inner_client.clone();
                let task = runtime.spawn(async move {
                    inner_client
                        .send(request)
                        .await
                        .map_err(tower::BoxError::from)
                });
                task.map_err(tower::BoxError::from)
                    .and_then(std::future::ready)
            });
            Client::new(service, "default")
        };
        Self(Arc::new(ClusterInner {
            kubeconfig,
            state_directory,
            config,
            client,
            network,
            _owned: owned,
        }))
    }

    /// A client with administrator permissions, which never retries.
    pub fn client(&self) -> Client {
        self.0.client.clone()
    }

    /// The configuration for a custom client, whose thread must be in the cluster's network.
    pub fn config(&self) -> Config {
        self.0.config.clone()
    }

    pub fn kubeconfig(&self) -> &Path {
        &self.0.kubeconfig
    }

    /// Moves the calling thread into this cluster's network namespace. Threads and processes that
    /// it starts later inherit the namespace. Under `#[tokio::test]` that covers the whole test.
    pub fn enter_network(&self) {
        self.network().enter();
    }

    /// Runs `task` in this cluster's network namespace, regardless of the caller's.
    pub fn spawn<T: Send + 'static>(
        &self,
        task: impl Future<Output = T> + Send + 'static,
    ) -> tokio::task::JoinHandle<T> {
        self.network().runtime.spawn(task)
    }

    pub(crate) fn network(&self) -> &Network {
        &self.0.network
    }

    /// The state directory of an isolated cluster. Its logs are under `log/`.
    pub fn state_directory(&self) -> &Path {
        self.0
            .state_directory
            .as_deref()
            .expect("this test requires an isolated cluster")
    }

    /// Builds a command that runs `program` in the cluster's network, with `KUBECONFIG` set and
    /// kubectl and helm in `PATH`.
    pub fn build_command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = match &self.0.state_directory {
            Some(state_directory) => {
                let mut command = Command::from(build_script_command(state_directory));
                command.arg("exec").arg(program);
                command
            }
            None => Command::new(program),
        };
        command
            .env("KUBECONFIG", self.kubeconfig())
            .current_dir(get_project_path(""))
            .kill_on_drop(true);
        command
    }

    /// Runs kubectl in the repository root.
    pub async fn kubectl(&self, args: &[&str]) -> CommandOutput {
        self.kubectl_with_input(args, "").await
    }

    pub async fn kubectl_with_input(&self, args: &[&str], input: &str) -> CommandOutput {
        CommandOutput::capture(self.build_command("kubectl").args(args), input).await
    }

    /// Runs helm in the repository root.
    pub async fn helm(&self, args: &[&str]) -> CommandOutput {
        CommandOutput::capture(self.build_command("helm").args(args), "").await
    }

    /// Kills the API server, which restarts after one second.
    pub async fn kill_api_server(&self) {
        run_checked(&mut self.build_subcommand("kill-api-server")).await;
    }

    pub async fn save_etcd_snapshot(&self, file: &Path) {
        run_checked(self.build_subcommand("snapshot").arg(file)).await;
    }

    /// Restarts Kubernetes's components with the data in `file`. Pods keep running.
    pub async fn restore_etcd_snapshot(&self, file: &Path) {
        run_checked(self.build_subcommand("restore").arg(file)).await;
    }

    /// Loads `archives`, which is an image archive or a directory of them.
    pub async fn load_images(&self, archives: &Path) {
        assert!(
            archives.exists(),
            "{} is missing: run `cargo xtask images`",
            archives.display()
        );
        run_checked(self.build_subcommand("load").arg(archives)).await;
    }

    /// Builds and loads an image of the directory `root`, which runs as user 1000.
    pub async fn build_image(&self, name: &str, root: &Path, entrypoint: &[&str]) {
        let mut command = self.build_subcommand("image");
        run_checked(command.arg(name).arg(root).args(entrypoint)).await;
    }

    /// Builds and loads an image that runs the static executable `binary` with `args`.
    pub async fn build_image_from_binary(&self, name: &str, binary: &Path, args: &[&str]) {
        let root = TempDir::new().expect("cannot create the image's root directory");
        std::fs::copy(binary, root.path().join("program"))
            .unwrap_or_else(|error| panic!("cannot copy {}: {error}", binary.display()));
        let entrypoint = [&["/program"], args].concat();
        self.build_image(name, root.path(), &entrypoint).await;
    }

    /// Builds the command `tests/cluster/cluster <subcommand>` for this cluster.
    fn build_subcommand(&self, subcommand: &str) -> Command {
        let mut command = Command::from(build_script_command(self.state_directory()));
        command.arg(subcommand);
        command
    }
}

/// Runs `command`, and panics if it fails.
async fn run_checked(command: &mut Command) {
    CommandOutput::capture(command, "").await.assert_success();
}
