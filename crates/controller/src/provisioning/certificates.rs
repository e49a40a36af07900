//! Creates and renews every certificate of the install.

mod allocator_clients;
mod allocator_server;
mod bundle;
mod internal;
mod rotation;
#[cfg(test)]
mod stored_format;
mod system_namespace;

use std::fmt::{self, Debug, Display};
use std::sync::Arc;
use std::time::Duration;

use dromos_api::Kind;
use dromos_core::model::{Key, MetadataOnly};
use dromos_k8s::{Action, ApiClient, Cache, ControllerContext, Queue, QueueKey, Scope};
use dromos_server::secrets;
use futures::future::join_all;
use tokio::sync::mpsc::UnboundedSender;

use super::config::{CertificateSource, Config};
use super::error::{Error, log_and_retry};
use super::secret_names::{ALLOCATOR_CLIENT_SECRETS, ALLOCATOR_SERVER_SECRETS};
use system_namespace::SystemNamespace;

/// How often expiry is compared with the wall clock, and unwatched objects are read again.
const RESYNC_INTERVAL: Duration = Duration::from_secs(600);
const RECONCILE_CONCURRENCY: usize = 4;

/// The queue key: a group of Secrets that are reconciled together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Task {
    Webhook,
    Channel,
    AllocatorServer,
    AllocatorClients,
}

impl Display for Task {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        Debug::fmt(self, formatter)
    }
}

impl QueueKey for Task {}

/// An object whose changes enqueue `task`.
struct Trigger {
    task: Task,
    kind: Kind,
    key: Key,
}

struct CertificateReconciler {
    namespace: SystemNamespace,
    config: Arc<Config>,
}

pub async fn run(context: &ControllerContext, config: &Arc<Config>) {
    let client = &context.client;
    let reconciler = Arc::new(CertificateReconciler {
        namespace: SystemNamespace {
            client: client.clone(),
            name: context.settings.system_namespace.as_str().into(),
        },
        config: config.clone(),
    });
    let queue = Queue::new("certificates", client.metrics());
    let mut watches = Vec::new();
    for trigger in reconciler.list_triggers() {
        watches.push(watch_trigger(client, trigger, queue.sender()));
    }
    let reconcile = |task| reconciler.clone().reconcile(task);
    tokio::join!(
        join_all(watches),
        queue.run(RECONCILE_CONCURRENCY, reconcile)
    );
}

/// Enqueues the trigger's task once, and again on each change, until the future is dropped.
async fn watch_trigger(client: &ApiClient, trigger: Trigger, sender: UnboundedSender<Task>) {
    let Trigger { task, kind, key } = trigger;
    let scope = Scope::namespace(&key.namespace).with_name(&key.name);
    let cache = Cache::<MetadataOnly>::start_with_kind(client, kind, scope).await;
    let _ = sender.send(task);
    cache.add_listener(move |_| sender.send(task).is_ok());
    // Dropping the cache would end its watch.
    std::future::pending::<()>().await;
}

impl CertificateReconciler {
    fn list_triggers(&self) -> Vec<Trigger> {
        let build_trigger = |task, kind, name: &str| Trigger {
            task,
            kind,
            key: self.namespace.build_key(name),
        };
        let mut triggers = vec![
            build_trigger(Task::Webhook, Kind::SECRET, secrets::WEBHOOK),
            build_trigger(Task::Channel, Kind::SECRET, secrets::CHANNEL),
        ];
        if let Some(name) = &self.config.webhook_source {
            triggers.push(build_trigger(Task::Webhook, Kind::SECRET, name));
        }
        for registration in &self.config.ca_bundles {
            triggers.push(Trigger {
                task: Task::Webhook,
                kind: registration.kind(),
                key: registration.key(),
            });
        }
        let Some(allocator) = &self.config.allocator else {
            return triggers;
        };
        for name in ALLOCATOR_SERVER_SECRETS {
            triggers.push(build_trigger(Task::AllocatorServer, Kind::SECRET, name));
        }
        for name in ALLOCATOR_CLIENT_SECRETS {
            triggers.push(build_trigger(Task::AllocatorClients, Kind::SECRET, name));
        }
        match &allocator.certificate {
            CertificateSource::Issued { service, .. } => {
                triggers.push(build_trigger(Task::AllocatorServer, Kind::SERVICE, service));
            }
            CertificateSource::CopyOf(name) => {
                triggers.push(build_trigger(Task::AllocatorServer, Kind::SECRET, name));
            }
            CertificateSource::External => {}
        }
        triggers
    }

    async fn reconcile(self: Arc<Self>, task: Task) -> Action {
        match self.run_task(task).await {
            Ok(()) => Action::RequeueAfter(RESYNC_INTERVAL),
            Err(error) => log_and_retry(task, &error),
        }
    }

    async fn run_task(&self, task: Task) -> Result<(), Error> {
        let namespace = &self.namespace;
        match (task, &self.config.allocator) {
            (Task::Webhook, _) => {
                internal::reconcile_webhook_certificate(namespace, &self.config).await
            }
            (Task::Channel, _) => internal::reconcile_channel_certificate(namespace).await,
            (Task::AllocatorServer, Some(allocator)) => {
                allocator_server::reconcile_server_secrets(namespace, &allocator.certificate).await
            }
            (Task::AllocatorClients, Some(allocator)) => {
                allocator_clients::reconcile_client_secrets(namespace, allocator).await
            }
            (Task::AllocatorServer | Task::AllocatorClients, None) => Ok(()),
        }
    }
}
