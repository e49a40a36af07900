//! The cluster and namespace that a command is for, chosen as kubectl chooses them.

use std::path::PathBuf;

use anyhow::Context;
use kube::Config;
use kube::config::{KubeConfigOptions, Kubeconfig};

use crate::connection::Connection;
use crate::name::parse_name;

#[derive(Clone, Debug, Default, PartialEq, clap::Args)]
#[command(next_help_heading = "Cluster options")]
pub struct Target {
    /// The namespace. By default, the context's
    #[arg(short, long, global = true, value_parser = parse_name)]
    pub namespace: Option<String>,
    /// The kubeconfig context. By default, the current one
    #[arg(long, global = true)]
    pub context: Option<String>,
    /// The kubeconfig file. By default, those in KUBECONFIG, or ~/.kube/config
    #[arg(long, global = true, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
    /// Act as this user
    #[arg(long = "as", global = true, value_name = "USER")]
    pub impersonate: Option<String>,
    /// Act as a member of this group. May be repeated
    #[arg(
        long = "as-group",
        global = true,
        value_name = "GROUP",
        requires = "impersonate"
    )]
    pub impersonate_groups: Vec<String>,
}

impl Target {
    pub fn read_kubeconfig(&self) -> anyhow::Result<Kubeconfig> {
        let kubeconfig = match &self.kubeconfig {
            Some(path) => Kubeconfig::read_from(path),
            None => Kubeconfig::read(),
        };
        kubeconfig.context("cannot read the kubeconfig")
    }

    pub async fn connect(&self) -> anyhow::Result<Connection> {
        let options = KubeConfigOptions {
            context: self.context.clone(),
            ..KubeConfigOptions::default()
        };
        let is_kubeconfig_required = self.kubeconfig.is_some()
            || self.context.is_some()
            || std::env::var_os("KUBECONFIG").is_some();
        let mut config = match self.read_kubeconfig() {
            Ok(kubeconfig) => Config::from_custom_kubeconfig(kubeconfig, &options).await?,
            Err(error) if is_kubeconfig_required => return Err(error),
            Err(error) => Config::incluster().or(Err(error))?,
        };
        // A retry could allocate twice.
        config.default_retry = false;
        if self.impersonate.is_some() {
            config.auth_info.impersonate = self.impersonate.clone();
            config.auth_info.impersonate_groups = Some(self.impersonate_groups.clone());
        }
        let namespace = self
            .namespace
            .clone()
            .unwrap_or_else(|| config.default_namespace.clone());
        let server_address = config
            .cluster_url
            .authority()
            .map_or_default(ToString::to_string);
        let client = kube::Client::try_from(config).context("cannot use the kubeconfig")?;
        Ok(Connection {
            client: client.into(),
            namespace,
            server_address,
        })
    }
}
