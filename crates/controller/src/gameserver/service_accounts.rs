//! Watches the SDK's service accounts, to find the Pods whose tokens were revoked.

use std::sync::OnceLock;

use dromos_api::Kind;
use dromos_core::lifecycle;
use dromos_core::model::{Key, MetadataOnly, Pod};
use dromos_k8s::{Cache, ControllerContext, Scope};
use jiff::Timestamp;
use tokio::sync::mpsc::UnboundedSender;

#[derive(Default)]
pub struct ServiceAccountWatcher {
    /// Unset until the first list completes. Reconciles do not wait for it.
    accounts: OnceLock<Cache<MetadataOnly>>,
}

impl ServiceAccountWatcher {
    /// Sends the key of each Pod whose token is revoked to `queue`, until the future is dropped.
    pub async fn run(&self, context: &ControllerContext, queue: UnboundedSender<Key>) {
        let account_name = &context.settings.sidecar.service_account;
        let scope = Scope::game_namespaces(&context.settings).with_name(account_name);
        let cache = Cache::start_with_kind(&context.client, Kind::SERVICE_ACCOUNT, scope).await;
        let mut changes = self.accounts.get_or_init(|| cache).subscribe();
        while let Some(change) = changes.recv().await {
            let account = &change.object().meta;
            let now = Timestamp::now();
            if change.old.is_some() || !lifecycle::is_recently_created(account, now) {
                continue;
            }
            for pod in context.pods.list() {
                let key = &pod.meta.key;
                if key.namespace == account.key.namespace && self.is_token_revoked(&pod, now) {
                    let _ = queue.send(key.clone());
                }
            }
        }
    }

    /// Whether `pod` may still have the token of an earlier service account with the same name.
    pub fn is_token_revoked(&self, pod: &Pod, now: Timestamp) -> bool {
        let Some(accounts) = self.accounts.get() else {
            return false;
        };
        let key = Key::new(pod.meta.key.namespace.clone(), pod.service_account.as_str());
        let account = accounts.get(&key);
        account.is_some_and(|account| lifecycle::is_token_revoked(pod, &account.meta, now))
    }
}
