//! A client of the allocator service, for matchmakers. Needs the feature `allocator`.
//!
//! ```no_run
//! use dromos_sdk::allocator::{self, AllocationRequest, Allocator, Options, Pem, Tls};
//!
//! # async fn matchmaker() -> Result<(), allocator::Error> {
//! let tls = Tls::mutual(Pem::file("tls-ca.crt"), Pem::file("tls.crt"), Pem::file("tls.key"));
//! let allocator = Allocator::new(Options::new("allocator.example.com", tls))?;
//! let request = AllocationRequest {
//!     namespace: "default".into(),
//!     game_server_selectors: vec![allocator::in_fleet("harbor")],
//!     ..Default::default()
//! };
//! let server = allocator.allocate(request).await?;
//! println!("Join {}:{}", server.address, server.ports[0].port);
//! # Ok(())
//! # }
//! ```
//!
//! Each call carries a retry key, and is retried with that key until it gets a response or times
//! out. So a lost response or a failover does not allocate a second server.

mod connection;
mod error;
mod options;
mod retry;
mod tls;

pub use dromos_proto::allocation::allocation_request::SchedulingStrategy;
pub use dromos_proto::allocation::game_server_selector::GameServerState;
pub use dromos_proto::allocation::{
    AllocationRequest, AllocationResponse, CounterAction, CounterSelector, GameServerSelector,
    LabelMatchExpressions, LabelSelector, ListAction, ListSelector, MetaPatch, MultiClusterSetting,
    Priority, UrlConfiguration, WasmFrom, WasmPolicy, allocation_response, label_match_expressions,
    priority, url_configuration,
};

use self::connection::Connection;
pub use self::error::Error;
pub use self::options::{CallOptions, Options};
use self::retry::{AllocationCall, RetryPolicy};
pub use self::tls::{Identity, Pem, Tls};

/// The client. Clones are cheap and share one connection.
#[derive(Clone, Debug)]
pub struct Allocator {
    connection: Connection,
    retry_policy: RetryPolicy,
}

impl Allocator {
    /// Validates the options and reads the certificates. The first call connects.
    ///
    /// # Panics
    ///
    /// Outside a tokio runtime.
    pub fn new(options: Options) -> Result<Self, Error> {
        let connection = Connection::new(&options.endpoint, options.tls)?;
        Ok(Self {
            connection,
            retry_policy: RetryPolicy {
                timeout: options.timeout,
                is_retry_enabled: options.retry,
            },
        })
    }

    /// Selects a server and marks it Allocated. Dropping the future abandons the request, unless
    /// its write is in flight.
    pub async fn allocate(&self, request: AllocationRequest) -> Result<AllocationResponse, Error> {
        self.allocate_with(request, CallOptions::default()).await
    }

    /// [`allocate`](Self::allocate) with your own retry key, or a wait for an available server.
    pub async fn allocate_with(
        &self,
        request: AllocationRequest,
        options: CallOptions,
    ) -> Result<AllocationResponse, Error> {
        let call = AllocationCall::new(&self.connection, self.retry_policy, request, options)?;
        call.run().await
    }
}

/// Selects the Ready servers of a Fleet.
pub fn in_fleet(name: impl Into<String>) -> GameServerSelector {
    GameServerSelector {
        match_labels: [("agones.dev/fleet".to_owned(), name.into())].into(),
        ..Default::default()
    }
}
