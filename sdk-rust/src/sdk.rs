//! The async client, with the calls for state, labels and annotations.

use std::time::Duration;

use dromos_proto::sdk::sdk_client::SdkClient;
use dromos_proto::sdk::{self as proto, Empty, GameServer, KeyValue};
use tokio::sync::mpsc;

use crate::alpha::Alpha;
use crate::beta::Beta;
use crate::connection::{Connection, rpc};
use crate::define_calls::define_calls;
use crate::errors::Result;
use crate::health::Pinger;
use crate::options::Options;
use crate::watch::WatchStream;

/// The async client. Clones are cheap and share one connection.
#[derive(Clone, Debug)]
pub struct Sdk {
    pub(crate) connection: Connection,
    alpha: Alpha,
    beta: Beta,
}

// The calls take `&mut self` as the `agones` crate's do: with `&self`, its games would get
// `unused_mut` warnings.
impl Sdk {
    /// Connects to the sidecar on `localhost`, waiting up to 30 seconds for it to start.
    ///
    /// `port` defaults as [`Options::port`] does. `keep_alive` has no effect, as in the `agones`
    /// crate, which sets a timeout for HTTP/2 pings that it never sends.
    pub async fn new(port: Option<u16>, keep_alive: Option<Duration>) -> Result<Self> {
        Self::new_with_host(Some("localhost".to_owned()), port, keep_alive).await
    }

    /// Like [`new`](Self::new), for a sidecar on another host. `host` defaults as [`Options::host`]
    /// does.
    pub async fn new_with_host(
        host: Option<String>,
        port: Option<u16>,
        _keep_alive: Option<Duration>,
    ) -> Result<Self> {
        let defaults = Options::default();
        let options = Options {
            host: host.unwrap_or(defaults.host),
            port: port.unwrap_or(defaults.port),
            ..defaults
        };
        Self::connect(&options).await
    }

    /// Connects, and waits until the sidecar can serve the GameServer.
    pub async fn connect(options: &Options) -> Result<Self> {
        let mut sdk = Self::connect_lazy(options)?;
        sdk.get_gameserver().await?;
        Ok(sdk)
    }

    /// Returns immediately. The first call connects.
    ///
    /// # Panics
    ///
    /// Outside a tokio runtime.
    pub fn connect_lazy(options: &Options) -> Result<Self> {
        Connection::new(options).map(Self::from_connection)
    }

    /// Returns a client that shares this connection and has a different
    /// [`timeout`](Options::timeout).
    #[must_use]
    pub fn with_timeout(&self, timeout: Duration) -> Self {
        Self::from_connection(self.connection.with_timeout(timeout))
    }

    fn from_connection(connection: Connection) -> Self {
        Self {
            alpha: Alpha {
                connection: connection.clone(),
            },
            beta: Beta {
                connection: connection.clone(),
            },
            connection,
        }
    }

    /// Player tracking. Clone the result to call it.
    pub fn alpha(&self) -> &Alpha {
        &self.alpha
    }

    /// The counter and list calls as a separate object. [`Sdk`] has them too. Clone the result to
    /// call it.
    pub fn beta(&self) -> &Beta {
        &self.beta
    }

    /// Watches the GameServer.
    ///
    /// ```no_run
    /// # async fn watch(mut sdk: dromos_sdk::Sdk) -> dromos_sdk::errors::Result<()> {
    /// let mut updates = sdk.watch_gameserver().await?;
    /// while let Some(server) = updates.message().await? {
    ///     println!("{}", server.status.unwrap_or_default().state);
    /// }
    /// # Ok(())
    /// # }
    /// ```
    pub async fn watch_gameserver(&mut self) -> Result<WatchStream> {
        WatchStream::open(&self.connection).await
    }

    /// Opens a health stream, on which each send is one ping. Sends succeed while the sidecar is
    /// unavailable.
    ///
    /// # Panics
    ///
    /// Outside a tokio runtime.
    pub fn health_check(&self) -> mpsc::Sender<()> {
        self.pinger().sender
    }

    /// Opens a health stream whose pings need no `await`.
    ///
    /// # Panics
    ///
    /// Outside a tokio runtime.
    pub fn pinger(&self) -> Pinger {
        Pinger::start(self.connection.clone())
    }
}

define_calls!(
    impl Sdk {
        /// Marks the server Ready, so that it can be allocated. To reuse a server that accepts
        /// further allocations while it is Allocated, prefer
        /// [`ready_if_seen`](Self::ready_if_seen).
        pub async fn ready(&mut self) -> Result<()> {
            rpc!(
                self.connection,
                NonIdempotentWrite,
                SdkClient.ready(Empty {})
            )
            .await?;
            Ok(())
        }

        /// Marks the server Allocated, for a game that finds its own players.
        pub async fn allocate(&mut self) -> Result<()> {
            rpc!(
                self.connection,
                IdempotentWrite,
                SdkClient.allocate(Empty {})
            )
            .await?;
            Ok(())
        }

        /// Marks the server Shutdown, so that it is deleted. This state is terminal.
        pub async fn shutdown(&mut self) -> Result<()> {
            rpc!(
                self.connection,
                IdempotentWrite,
                SdkClient.shutdown(Empty {})
            )
            .await?;
            Ok(())
        }

        /// Excludes the server from allocation and scale-down for `duration`, then makes it Ready.
        ///
        /// A zero `duration` never expires. Any other is truncated to whole seconds, with a minimum
        /// of one.
        pub async fn reserve(&mut self, duration: Duration) -> Result<()> {
            let seconds = if duration.is_zero() {
                0
            } else {
                duration.as_secs().max(1)
            };
            let request = proto::Duration {
                seconds: seconds.try_into().unwrap_or(i64::MAX),
            };
            rpc!(
                self.connection,
                NonIdempotentWrite,
                SdkClient.reserve(request)
            )
            .await?;
            Ok(())
        }

        /// Excludes the server from allocation and scale-down until the game requests another
        /// state.
        pub async fn reserve_indefinitely(&mut self) -> Result<()> {
            self.reserve(Duration::ZERO).await
        }

        /// Sets the label `agones.dev/sdk-<key>`. Returns before it is stored: see
        /// [`flush`](Self::flush).
        pub async fn set_label(
            &mut self,
            key: impl Into<String>,
            value: impl Into<String>,
        ) -> Result<()> {
            let label = KeyValue {
                key: key.into(),
                value: value.into(),
            };
            rpc!(self.connection, IdempotentWrite, SdkClient.set_label(label)).await?;
            Ok(())
        }

        /// Sets the annotation `agones.dev/sdk-<key>`. Returns before it is stored: see
        /// [`flush`](Self::flush).
        pub async fn set_annotation(
            &mut self,
            key: impl Into<String>,
            value: impl Into<String>,
        ) -> Result<()> {
            let annotation = KeyValue {
                key: key.into(),
                value: value.into(),
            };
            rpc!(
                self.connection,
                IdempotentWrite,
                SdkClient.set_annotation(annotation)
            )
            .await?;
            Ok(())
        }

        /// Returns the stored GameServer, without pending writes.
        pub async fn get_gameserver(&mut self) -> Result<GameServer> {
            rpc!(self.connection, Read, SdkClient.get_game_server(Empty {})).await
        }
    }
);
