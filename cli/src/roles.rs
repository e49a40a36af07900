//! The roles that the chart runs, and the components that each one starts.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use dromos_allocator::{aggregated, engine, service};
use dromos_controller::{provisioning, webhooks};
use dromos_k8s::ControllerContext;
use dromos_server::metrics::Registry;
use tokio::sync::watch;

use crate::process::{CommonArgs, DRAIN_DELAY, Process, create_client};
use crate::target::Target;

#[derive(clap::Args)]
pub struct Controller {
    #[command(flatten)]
    common: CommonArgs,
    /// This replica's name in the Lease.
    #[arg(long, env = "POD_NAME")]
    pod_name: String,
    #[command(flatten)]
    engine: engine::EngineArgs,
    #[command(flatten)]
    provisioning: provisioning::Args,
}

impl Controller {
    pub async fn run(self) -> anyhow::Result<()> {
        let Process {
            client,
            readiness,
            stop,
        } = self.common.start_process(Duration::ZERO).await?;
        let start_context = ControllerContext::start(client, self.common.settings);
        let Some(context) = stop.run_until_cancelled(start_context).await else {
            return Ok(());
        };
        readiness.set(true);

        // The engine reports waiting requests to the autoscalers, and the Fleet reconciler reports
        // deleted sets to the engine. Both channels stay open across changes of leader.
        let (demand_sender, demand_receiver) = watch::channel(Vec::new());
        let (deleted_sets_sender, deleted_sets_receiver) = watch::channel(HashSet::new());
        let run_reconcilers = || {
            dromos_controller::run(
                context.clone(),
                self.provisioning.clone(),
                demand_receiver.clone(),
                deleted_sets_sender.clone(),
            )
        };
        let run_engine = async {
            // A replica whose engine has failed must release the Lease.
            let _stop_on_failure = stop.drop_guard_ref();
            engine::run(
                context.clone(),
                self.engine,
                demand_sender.clone(),
                deleted_sets_receiver.clone(),
                stop.clone(),
            )
            .await
        };
        let run_election = context.run_leader_election(&self.pod_name, &stop, run_reconcilers);
        let (engine_result, ()) = tokio::join!(run_engine, run_election);
        engine_result
    }
}

#[derive(clap::Args)]
pub struct Extensions {
    #[command(flatten)]
    common: CommonArgs,
    #[command(flatten)]
    aggregated: aggregated::AggregatedArgs,
}

impl Extensions {
    pub async fn run(self) -> anyhow::Result<()> {
        let Process {
            client,
            readiness,
            stop,
        } = self.common.start_process(DRAIN_DELAY).await?;
        let settings = self.common.settings;
        let webhooks = webhooks::build_router(client.clone(), settings.clone());
        aggregated::serve(client, settings, self.aggregated, webhooks, readiness, stop).await?;
        Ok(())
    }
}

#[derive(clap::Args)]
pub struct Allocator {
    #[command(flatten)]
    common: CommonArgs,
    #[command(flatten)]
    service: service::ServiceArgs,
}

impl Allocator {
    pub async fn run(self) -> anyhow::Result<()> {
        let Process {
            client,
            readiness,
            stop,
        } = self.common.start_process(DRAIN_DELAY).await?;
        service::run(client, self.common.settings, self.service, readiness, stop).await?;
        Ok(())
    }
}

#[derive(clap::Args)]
pub struct Uninstall {
    #[command(flatten)]
    common: CommonArgs,
    #[command(flatten)]
    uninstall: provisioning::UninstallArgs,
}

impl Uninstall {
    /// `--namespace` names the system namespace, as it does for Helm. The context's namespace has
    /// no effect.
    pub async fn run(self, target: &Target) -> anyhow::Result<()> {
        self.common.init_logging();
        let mut settings = Arc::unwrap_or_clone(self.common.settings);
        if let Some(namespace) = &target.namespace {
            settings.system_namespace.clone_from(namespace);
        }
        let client = target.connect().await?.client;
        provisioning::uninstall(client, &settings, self.uninstall).await?;
        Ok(())
    }
}

#[derive(clap::Args)]
pub struct TakeOver {
    #[command(flatten)]
    common: CommonArgs,
}

impl TakeOver {
    pub async fn run(self) -> anyhow::Result<()> {
        self.common.init_logging();
        let client = create_client(Registry::default()).await?;
        provisioning::take_over(client, &self.common.settings).await?;
        Ok(())
    }
}
