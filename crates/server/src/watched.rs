//! Values that are parsed from a Secret or a ConfigMap, and reloaded when it changes.
//!
//! They are watched through the API, because the kubelet takes up to two minutes to refresh a
//! mounted volume.

use std::fmt::{self, Debug, Display};
use std::sync::Arc;

use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::api::ListParams;
use kube::{Api, Client, Resource};
use serde::de::DeserializeOwned;
use tokio::sync::watch;

use crate::secret_data::SecretData;
use crate::watch::watch_objects;

/// The latest value that was parsed successfully. The watch ends when the last clone is dropped.
pub struct Watched<T>(watch::Receiver<Option<Arc<T>>>);

impl<T: Send + Sync + 'static> Watched<T> {
    /// Creates a value that never changes.
    pub fn fixed(value: T) -> Self {
        let (_, receiver) = watch::channel(Some(Arc::new(value)));
        Self(receiver)
    }

    /// Watches the Secret `name`, which requires the verbs `list` and `watch` on that name.
    ///
    /// A missing Secret is parsed as an empty one. If `parse` fails, the error is logged and the
    /// previous value is kept.
    pub fn from_secret<E: Display>(
        client: Client,
        namespace: &str,
        name: &str,
        parse: impl Fn(&SecretData) -> Result<T, E> + Send + 'static,
    ) -> Self {
        let api = Api::namespaced(client, namespace);
        Self::spawn_watch(api, name, extract_secret_data, parse)
    }

    /// Like [`Watched::from_secret`], for the ConfigMap `name`.
    pub fn from_config_map<E: Display>(
        client: Client,
        namespace: &str,
        name: &str,
        parse: impl Fn(&SecretData) -> Result<T, E> + Send + 'static,
    ) -> Self {
        let api = Api::namespaced(client, namespace);
        Self::spawn_watch(api, name, extract_config_map_data, parse)
    }

    fn spawn_watch<K, E: Display>(
        api: Api<K>,
        name: &str,
        extract_data: fn(K) -> SecretData,
        parse: impl Fn(&SecretData) -> Result<T, E> + Send + 'static,
    ) -> Self
    where
        K: Resource<DynamicType = ()> + Clone + DeserializeOwned + Debug + Send + 'static,
    {
        let (sender, receiver) = watch::channel(None);
        let source = format!("{} {name}", K::kind(&()));
        let params = ListParams::default().fields(&format!("metadata.name={name}"));
        tokio::spawn(async move {
            let sender = &sender;
            let mut previous_data = None;
            let watch = watch_objects(api, params, move |objects| {
                let object = objects.values().next().cloned();
                let data = object.map_or_default(extract_data);
                if previous_data.as_ref() == Some(&data) {
                    return;
                }
                match parse(&data) {
                    Ok(value) => {
                        tracing::info!(source, "loaded");
                        sender.send_replace(Some(Arc::new(value)));
                    }
                    Err(error) => {
                        tracing::warn!(source, %error, "invalid data; waiting for a change");
                    }
                }
                previous_data = Some(data);
            });
            tokio::select! {
                () = sender.closed() => {}
                never = watch => never,
            }
        });
        Self(receiver)
    }

    /// Returns the current value, or `None` until the first one is loaded.
    pub fn get(&self) -> Option<Arc<T>> {
        self.0.borrow().clone()
    }

    /// Waits until there is a value, and returns it.
    pub async fn wait_until_loaded(&self) -> Arc<T> {
        let mut watched = self.clone();
        loop {
            match watched.get() {
                Some(value) => return value,
                None => watched.changed().await,
            }
        }
    }

    /// Waits for a value that is newer than the last one that this clone waited for. Never returns
    /// for a [`Watched::fixed`] value.
    pub async fn changed(&mut self) {
        if self.0.changed().await.is_err() {
            std::future::pending().await
        }
    }
}

impl<T> Clone for Watched<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> Debug for Watched<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Watched").finish_non_exhaustive()
    }
}

fn extract_secret_data(secret: Secret) -> SecretData {
    let entries = secret.data.unwrap_or_default().into_iter();
    entries.map(|(key, value)| (key, value.0)).collect()
}

fn extract_config_map_data(config_map: ConfigMap) -> SecretData {
    let entries = config_map.data.unwrap_or_default().into_iter();
    entries.map(|(key, text)| (key, text.into())).collect()
}
