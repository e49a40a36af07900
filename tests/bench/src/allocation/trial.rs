//! The setup that the allocation benchmarks share: flags, a cluster with one system, and clients.

use std::time::{Duration, SystemTime};

use dromos_e2e::{
    AllocatorService, ClusterOptions, Namespace, System, build_podless_fleet, merge_json,
    wait_until, wait_until_with_timeout,
};
use dromos_server::{CertificateAuthority, KeyUsage, Validity};
use serde_json::{Value, json};
use tokio::time::sleep;

use super::clients::{CONNECTION_COUNT, Clients};
use crate::measure::{self, Bench};

pub const UNALLOCATED_CODE: tonic::Code = tonic::Code::ResourceExhausted;
pub const IDLE_CALL_COUNT: usize = 20;
pub const IDLE_CALL_DELAY: Duration = Duration::from_millis(300);
/// Waits for delayed Event and Fleet status writes, so that their cost is attributed to the work
/// that caused them.
pub const SETTLE_DELAY: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, clap::Args)]
pub struct Args {
    /// How many whole servers to allocate through each front end
    #[arg(long, default_value_t = 1000)]
    pub servers: usize,
    #[arg(long, default_value_t = 50)]
    pub callers: usize,
    /// Replicas of each of the controller, extensions and allocator
    #[arg(long, default_value_t = 1)]
    pub replicas: u32,
    /// Also measure tuned Agones with the feature gate ProcessorAllocator
    #[arg(long)]
    pub processor: bool,
}

/// One system on a new cluster.
pub struct Trial<'a> {
    pub system: System,
    pub args: &'a Args,
    pub bench: &'a Bench,
    pub ns: Namespace,
    pub clients: Clients,
}

impl<'a> Trial<'a> {
    pub async fn start(system: System, args: &'a Args, bench: &'a Bench) -> anyhow::Result<Self> {
        // The certificate that Agones's chart generates has no host name, so both systems are given
        // one.
        let validity = Validity::starting_at(SystemTime::now(), Duration::from_secs(86_400));
        let authority = CertificateAuthority::new("benchmark", validity)?;
        let pem = authority.issue(
            "allocator",
            &["allocator".into()],
            &[KeyUsage::Server],
            validity,
        )?;
        let component_values = json!({"replicas": args.replicas});
        let tls = json!({"generateTLS": false, "tlsCert": pem.certificate, "tlsKey": pem.key});
        let mut values = json!({
            "agones": {
                "controller": component_values,
                "extensions": component_values,
                "allocator": merge_json(component_values.clone(), tls),
            },
        });
        if system != System::ProcessorAgones {
            values["agones"]["featureGates"] = "WasmAllocation=true".into();
        }
        let ns = measure::start_cluster(
            system,
            ClusterOptions {
                has_audit_log: false,
                ..ClusterOptions::default()
            },
            values,
        )
        .await;
        let service = AllocatorService {
            server_name: "allocator".into(),
            ca_certificate: authority.pem().certificate.clone(),
            ..ns.cluster.get_allocator_service().await
        };
        let trial = Self {
            system,
            args,
            bench,
            clients: Clients::new(&ns, &service)?,
            ns,
        };
        let request = trial.build_request("absent");
        for call_index in 0..CONNECTION_COUNT {
            wait_until("the allocator service to respond", async || {
                trial
                    .clients
                    .allocate_through_service(call_index, &request)
                    .await
                    == Err(UNALLOCATED_CODE)
            })
            .await;
        }
        Ok(trial)
    }

    /// Builds a request to the allocator service for a whole server of `fleet`.
    pub fn build_request(&self, fleet: &str) -> Value {
        json!({
            "namespace": self.ns.name,
            "gameServerSelectors": [{"matchLabels": {"agones.dev/fleet": fleet}}],
        })
    }

    pub async fn create_ready_fleet(&self, name: &str, replicas: usize, spec: Value) {
        let template = json!({"spec": {"template": {"spec": spec}}});
        self.ns
            .create(&merge_json(
                build_podless_fleet(name, replicas, "192.0.2.1"),
                template,
            ))
            .await;
        let is_ready =
            async || self.ns.fleets().get(name).await["status"]["readyReplicas"] == replicas;
        wait_until_with_timeout(Duration::from_secs(900), "the Fleet to be Ready", is_ready).await;
        sleep(SETTLE_DELAY).await;
    }

    pub async fn list_servers(&self, fleet: &str) -> Vec<Value> {
        self.ns
            .game_servers()
            .list_by_label(&format!("agones.dev/fleet={fleet}"))
            .await
    }
}
