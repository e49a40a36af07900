//! The state and the request body limits that the aggregated API and the allocator service share.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, Bytes};
use dromos_api::Settings;
use dromos_core::allocation::AllocationError;
use dromos_k8s::ApiClient;
use dromos_proto::body::{BodyBudget, BodyError};
use tokio::time::timeout;

use crate::counters::Counters;
use crate::rpc::EngineClient;

/// The size limit of a request's body.
pub const MAX_REQUEST_BYTES: usize = 1 << 20;
/// The limit on all bodies that this process is receiving.
const MAX_BUFFERED_BYTES: usize = 16 << 20;
const BODY_READ_TIMEOUT: Duration = Duration::from_secs(30);

static BODY_BUDGET: BodyBudget = BodyBudget::new(MAX_REQUEST_BYTES, MAX_BUFFERED_BYTES);

pub struct FrontEnd {
    pub settings: Arc<Settings>,
    pub engine_client: EngineClient,
    pub counters: Counters,
}

impl FrontEnd {
    /// Starts connecting to the controller's replicas.
    pub fn start(client: &ApiClient, settings: Arc<Settings>) -> Self {
        let counters = Counters::register(client.metrics());
        Self {
            engine_client: EngineClient::start(
                client,
                &settings.system_namespace,
                counters.clone(),
            ),
            settings,
            counters,
        }
    }

    /// Buffers `body`, which counts against [`BODY_BUDGET`] only until it is complete. After that,
    /// [`EngineClient`] counts it against its namespace.
    ///
    /// The error is [`AllocationError::Invalid`] if `body` is too large, incomplete or too slow.
    pub async fn read_body(&self, body: Body) -> Result<Bytes, AllocationError> {
        match timeout(BODY_READ_TIMEOUT, BODY_BUDGET.read(body)).await {
            Ok(Ok(buffered_body)) => Ok(buffered_body.bytes),
            Ok(Err(BodyError::BudgetExhausted)) => {
                self.counters.record_shed_request();
                Err(AllocationError::overloaded())
            }
            _ => Err(AllocationError::Invalid(format!(
                "the body must be at most {MAX_REQUEST_BYTES} bytes, and arrive within \
                 {BODY_READ_TIMEOUT:?}"
            ))),
        }
    }
}
