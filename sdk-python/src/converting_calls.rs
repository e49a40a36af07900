//! The calls whose arguments or result need a conversion. `generated_calls.rs` has the others.

use std::collections::HashMap;
use std::time::Duration;

use dromos_sdk::{GameServer, MetadataUpdate, ObjectMeta};
use pyo3::prelude::*;
use tonic::Status;

use crate::call::Call;
use crate::client::Client;
use crate::errors::{convert_sdk_error, parse_seconds};
use crate::messages::GameServerMessage;

/// Values by key, where `None` removes the key.
type MetadataChanges = HashMap<String, Option<String>>;

/// A GameServer's annotations, which identify its latest allocation.
type Annotations = HashMap<String, String>;

#[pyclass(frozen, module = "dromos._native")]
pub struct ConvertingCalls(Py<Client>);

#[pymethods]
impl ConvertingCalls {
    #[new]
    fn new(client: Py<Client>) -> Self {
        Self(client)
    }

    fn reserve(&self, py: Python<'_>, seconds: i64) -> PyResult<Call> {
        let Ok(seconds) = u64::try_from(seconds) else {
            let status =
                Status::invalid_argument(format!("seconds must be at least 0, not {seconds}"));
            return Err(convert_sdk_error(status.into()));
        };
        self.0.get().create_call(py, |mut sdk| async move {
            sdk.reserve(Duration::from_secs(seconds)).await
        })
    }

    fn get_game_server(&self, py: Python<'_>) -> PyResult<Call> {
        self.0.get().create_call(py, |mut sdk| async move {
            sdk.get_gameserver().await.map(GameServerMessage)
        })
    }

    fn update_metadata(
        &self,
        py: Python<'_>,
        labels: MetadataChanges,
        annotations: MetadataChanges,
    ) -> PyResult<Call> {
        self.0.get().create_call(py, |mut sdk| async move {
            sdk.update_metadata(build_metadata_update(labels, annotations))
                .await
        })
    }

    fn wait_for_allocation(
        &self,
        py: Python<'_>,
        seen: Annotations,
        timeout: Option<f64>,
    ) -> PyResult<Call> {
        let timeout = parse_seconds("timeout", timeout)?;
        self.0.get().create_call(py, |mut sdk| async move {
            let seen_server = build_server_with_annotations(seen);
            let server = tokio::time::timeout(timeout, sdk.wait_for_next_allocation(&seen_server))
                .await
                .map_err(|_| Status::deadline_exceeded("no allocation within the timeout"))??;
            Ok(GameServerMessage(server))
        })
    }

    fn ready_if_seen(&self, py: Python<'_>, seen: Annotations) -> PyResult<Call> {
        self.0.get().create_call(py, |mut sdk| async move {
            sdk.ready_if_seen(&build_server_with_annotations(seen))
                .await
        })
    }
}

fn build_server_with_annotations(annotations: Annotations) -> GameServer {
    GameServer {
        object_meta: Some(ObjectMeta {
            annotations,
            ..Default::default()
        }),
        ..Default::default()
    }
}

fn build_metadata_update(labels: MetadataChanges, annotations: MetadataChanges) -> MetadataUpdate {
    let mut update = MetadataUpdate::default();
    for (key, value) in labels {
        update = match value {
            Some(value) => update.label(key, value),
            None => update.remove_label(key),
        };
    }
    for (key, value) in annotations {
        update = match value {
            Some(value) => update.annotation(key, value),
            None => update.remove_annotation(key),
        };
    }
    update
}
