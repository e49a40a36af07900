//! Extensions to Agones's SDK API: the calls that only Dromos's sidecar serves.

use std::time::Duration;

use dromos_proto::sdk::GameServer;
use dromos_proto::v1::sdk_client::SdkClient;
use dromos_proto::v1::{self, Empty, SeenAllocation};
use tonic::Status;

use crate::connection::rpc;
use crate::define_calls::define_calls;
use crate::errors::Result;
use crate::sdk::Sdk;

const LAST_ALLOCATED_ANNOTATION: &str = "agones.dev/last-allocated";

/// Changes to labels and annotations, for [`Sdk::update_metadata`]. Keys are given without
/// `agones.dev/sdk-`.
///
/// ```
/// let update = dromos_sdk::MetadataUpdate::default()
///     .label("map", "harbor")
///     .remove_annotation("last-winner");
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct MetadataUpdate(v1::MetadataUpdate);

impl MetadataUpdate {
    /// Sets a label.
    pub fn label(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.0.labels.insert(key.into(), value.into());
        self
    }

    /// Sets an annotation.
    pub fn annotation(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.0.annotations.insert(key.into(), value.into());
        self
    }

    /// Removes a label, if present.
    pub fn remove_label(mut self, key: impl Into<String>) -> Self {
        self.0.remove_labels.push(key.into());
        self
    }

    /// Removes an annotation, if present.
    pub fn remove_annotation(mut self, key: impl Into<String>) -> Self {
        self.0.remove_annotations.push(key.into());
        self
    }
}

define_calls!(
    /// Calls that Dromos adds. Agones's sidecar responds to them with
    /// [`Code::Unimplemented`](crate::Code::Unimplemented).
    impl Sdk {
        /// Returns once every earlier write is stored.
        ///
        /// # Errors
        ///
        /// Each of these is reported once:
        ///
        /// - [`FailedPrecondition`](crate::Code::FailedPrecondition) names the writes that were
        ///   dropped, and why.
        /// - [`DataLoss`](crate::Code::DataLoss): a sidecar with no journal restarted, so writes
        ///   since the last flush may be missing. In Dromos's Pods the sidecar has a journal.
        pub async fn flush(&mut self) -> Result<()> {
            let write_count = self.connection.write_tracker.accepted_count();
            let response = rpc!(self.connection, Read, SdkClient.flush(Empty {})).await?;
            let is_same_connection = self.connection.write_tracker.record_flush(write_count);
            if is_same_connection || response.journaled {
                return Ok(());
            }
            let message = "the sidecar restarted, and may have lost writes made since the last \
                flush: check or repeat them";
            Err(Status::data_loss(message).into())
        }

        /// Sets and removes labels and annotations in one atomic write.
        pub async fn update_metadata(&mut self, update: MetadataUpdate) -> Result<()> {
            rpc!(
                self.connection,
                IdempotentWrite,
                SdkClient.update_metadata(update.0)
            )
            .await?;
            Ok(())
        }

        /// Removes the label `agones.dev/sdk-<key>`, if present.
        pub async fn remove_label(&mut self, key: impl Into<String>) -> Result<()> {
            self.update_metadata(MetadataUpdate::default().remove_label(key))
                .await
        }

        /// Removes the annotation `agones.dev/sdk-<key>`, if present.
        pub async fn remove_annotation(&mut self, key: impl Into<String>) -> Result<()> {
            self.update_metadata(MetadataUpdate::default().remove_annotation(key))
                .await
        }

        /// Waits, with no timeout, until the server is Allocated, and returns it with the
        /// allocation's changes.
        ///
        /// # Errors
        ///
        /// [`FailedPrecondition`](crate::Code::FailedPrecondition) if the server terminates first.
        pub async fn wait_for_allocation(&mut self) -> Result<GameServer> {
            self.wait_for_next_allocation(&GameServer::default()).await
        }

        /// Like [`wait_for_allocation`](Self::wait_for_allocation), but waits for an allocation
        /// that `seen` does not show. Allocations in quick succession may be coalesced.
        pub async fn wait_for_next_allocation(&mut self, seen: &GameServer) -> Result<GameServer> {
            let connection = self.connection.with_timeout(Duration::MAX);
            let request = get_seen_allocation(seen);
            let allocation = rpc!(connection, Read, SdkClient.wait_for_allocation(request)).await?;
            Ok(allocation.game_server.unwrap_or_default())
        }

        /// Makes the server Ready again, unless it has an allocation that `seen` does not show.
        /// Returns once stored.
        ///
        /// # Errors
        ///
        /// [`Aborted`](crate::Code::Aborted) if there is such an allocation. The server stays
        /// Allocated.
        ///
        /// ```no_run
        /// # use dromos_sdk::{Code, GameServer};
        /// # async fn play(_: &GameServer) {}
        /// # async fn reuse(mut sdk: dromos_sdk::Sdk) -> dromos_sdk::errors::Result<()> {
        /// loop {
        ///     let server = sdk.wait_for_allocation().await?;
        ///     play(&server).await;
        ///     match sdk.ready_if_seen(&server).await {
        ///         Err(error) if error.code() == Code::Aborted => println!("Allocated again"),
        ///         result => result?,
        ///     }
        /// }
        /// # }
        /// ```
        pub async fn ready_if_seen(&mut self, seen: &GameServer) -> Result<()> {
            let request = get_seen_allocation(seen);
            rpc!(
                self.connection,
                IdempotentWrite,
                SdkClient.ready_if_seen(request)
            )
            .await?;
            Ok(())
        }
    }
);

fn get_seen_allocation(server: &GameServer) -> SeenAllocation {
    let id = server
        .object_meta
        .as_ref()
        .and_then(|metadata| metadata.annotations.get(LAST_ALLOCATED_ANNOTATION));
    SeenAllocation {
        id: id.cloned().unwrap_or_default(),
    }
}
