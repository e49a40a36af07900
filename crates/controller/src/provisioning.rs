//! Provisions what an install needs and a Helm chart cannot contain: private keys, and objects in
//! namespaces that are created later.
//!
//! The leading controller creates and maintains these objects. [`uninstall`] deletes them, and
//! [`take_over`] preserves those that Agones created.

mod admission_restore;
mod certificates;
mod config;
mod error;
mod hooks;
mod namespace_resources;
mod namespaces;
mod ownership;
mod registration;
mod secret;
mod secret_access;
mod secret_names;

use std::collections::HashSet;
use std::sync::Arc;

use dromos_k8s::ControllerContext;
use tokio::sync::watch;

pub use config::Config;
pub use error::Error;
pub use hooks::{UninstallArgs, take_over, uninstall};

#[derive(Clone, Debug, clap::Args)]
pub struct Args {
    /// Which certificates and accounts to provision, as JSON. The chart renders it.
    #[arg(long, env = "DROMOS_PROVISIONING", hide_env_values = true, value_parser = Config::parse)]
    pub provisioning: Config,
}

/// Provisions until the future is dropped. A namespace with servers is added to
/// `provisioned_namespaces` after the first attempt to provision it.
pub(crate) async fn run(
    context: &ControllerContext,
    args: Args,
    provisioned_namespaces: watch::Sender<HashSet<Arc<str>>>,
) {
    let config = Arc::new(args.provisioning);
    tokio::join!(
        certificates::run(context, &config),
        namespaces::run(context, &config, provisioned_namespaces.clone()),
        secret_access::run(context, config.secret_reader.as_deref()),
        admission_restore::run(context, &config)
    );
}
