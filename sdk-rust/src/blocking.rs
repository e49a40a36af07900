//! The client for games with no async runtime.
//!
//! A call runs on the thread that makes it. Pings and watches run on one background thread, so
//! [`Sdk::health`] and [`Watch::try_next`] never block a frame.
//!
//! ```no_run
//! # fn frame() -> bool { true }
//! # fn main() -> dromos_sdk::errors::Result<()> {
//! let sdk = dromos_sdk::blocking::Sdk::new()?;
//! let mut updates = sdk.watch_gameserver()?;
//! sdk.ready()?;
//! while frame() {
//!     sdk.health();
//!     while let Some(server) = updates.try_next()? {
//!         println!("{}", server.status.unwrap_or_default().state);
//!     }
//! }
//! sdk.shutdown()
//! # }
//! ```
//!
//! # Panics
//!
//! If a client is created, called or dropped on a thread of a tokio runtime. Use [`crate::Sdk`]
//! there.

use std::sync::Arc;
use std::time::Duration;

use dromos_proto::sdk::GameServer;
use futures::{FutureExt, StreamExt};
use tokio::runtime::{Builder, Runtime};

use crate::errors::Result;
use crate::health::Pinger;
use crate::options::Options;
use crate::watch::WatchStream;

/// The blocking client. Clones are cheap, share their connections, and may be used from any thread.
#[derive(Clone, Debug)]
pub struct Sdk {
    pub(crate) client: crate::Sdk,
    pub(crate) runtime: Arc<Runtime>,
    background: Arc<BackgroundWorker>,
}

/// Player tracking, from [`Sdk::alpha`].
#[derive(Clone, Debug)]
pub struct Alpha {
    pub(crate) client: crate::alpha::Alpha,
    pub(crate) runtime: Arc<Runtime>,
}

/// Counters and lists, from [`Sdk::beta`].
#[derive(Clone, Debug)]
pub struct Beta {
    pub(crate) client: crate::beta::Beta,
    pub(crate) runtime: Arc<Runtime>,
}

impl Sdk {
    /// Connects with the default [`Options`], waiting up to 30 seconds for the sidecar to start.
    pub fn new() -> Result<Self> {
        Self::connect(&Options::default())
    }

    /// Connects, and waits until the sidecar can serve the GameServer.
    pub fn connect(options: &Options) -> Result<Self> {
        let runtime = Arc::new(build_runtime(&mut Builder::new_current_thread())?);
        let client = runtime.block_on(crate::Sdk::connect(options))?;
        Ok(Self {
            client,
            runtime,
            background: Arc::new(BackgroundWorker::start(options)?),
        })
    }

    /// Returns a client that shares these connections and has a different
    /// [`timeout`](Options::timeout).
    #[must_use]
    pub fn with_timeout(&self, timeout: Duration) -> Self {
        Self {
            client: self.client.with_timeout(timeout),
            ..self.clone()
        }
    }

    /// Player tracking.
    pub fn alpha(&self) -> Alpha {
        Alpha {
            client: self.client.alpha().clone(),
            runtime: self.runtime.clone(),
        }
    }

    /// The counter and list calls as a separate object. [`Sdk`] has them too.
    pub fn beta(&self) -> Beta {
        Beta {
            client: self.client.beta().clone(),
            runtime: self.runtime.clone(),
        }
    }

    /// Queues one health ping and returns immediately. Call it from the game's own loop, so that
    /// the health check detects a hang.
    pub fn health(&self) {
        if let Some(pinger) = &self.background.pinger {
            pinger.ping();
        }
    }

    /// Watches the GameServer.
    pub fn watch_gameserver(&self) -> Result<Watch> {
        let background = self.background.clone();
        let mut client = background
            .client
            .with_timeout(self.client.connection.timeout);
        Ok(Watch {
            updates: background.runtime.block_on(client.watch_gameserver())?,
            background,
        })
    }

    /// [`wait_for_allocation`](Self::wait_for_allocation) with a timeout, so that the game can ping
    /// between attempts. Returns `None` if `timeout` expires.
    ///
    /// ```no_run
    /// # use std::time::Duration;
    /// # fn idle(sdk: dromos_sdk::blocking::Sdk) -> dromos_sdk::errors::Result<()> {
    /// while sdk.wait_for_allocation_timeout(Duration::from_secs(1))?.is_none() {
    ///     sdk.health();
    /// }
    /// # Ok(())
    /// # }
    /// ```
    pub fn wait_for_allocation_timeout(&self, timeout: Duration) -> Result<Option<GameServer>> {
        let mut client = self.client.clone();
        self.runtime.block_on(async {
            match tokio::time::timeout(timeout, client.wait_for_allocation()).await {
                Ok(result) => result.map(Some),
                Err(_elapsed) => Ok(None),
            }
        })
    }
}

/// A [`WatchStream`] as an iterator, whose `next` waits for an update.
#[derive(Debug)]
pub struct Watch {
    updates: WatchStream,
    background: Arc<BackgroundWorker>,
}

impl Watch {
    /// Returns the next update if one has arrived. Never blocks.
    pub fn try_next(&mut self) -> Result<Option<GameServer>> {
        let _context = self.background.runtime.enter();
        let update = self.updates.next().now_or_never().flatten();
        Ok(update.transpose()?)
    }
}

impl Iterator for Watch {
    type Item = Result<GameServer>;

    fn next(&mut self) -> Option<Self::Item> {
        let update = self.background.runtime.block_on(self.updates.next())?;
        Some(update.map_err(Into::into))
    }
}

/// The thread and connection of the health and watch streams, which must make progress between
/// calls. Unary calls use a separate connection, because two thread switches would cost more than
/// the call itself.
#[derive(Debug)]
struct BackgroundWorker {
    client: crate::Sdk,
    /// `None` only during `drop`.
    pinger: Option<Pinger>,
    runtime: Runtime,
}

impl BackgroundWorker {
    fn start(options: &Options) -> Result<Self> {
        let mut builder = Builder::new_multi_thread();
        builder.worker_threads(1).thread_name("dromos-sdk");
        let runtime = build_runtime(&mut builder)?;
        let context = runtime.enter();
        let client = crate::Sdk::connect_lazy(options)?;
        let pinger = Some(client.pinger());
        drop(context);
        Ok(Self {
            client,
            pinger,
            runtime,
        })
    }
}

impl Drop for BackgroundWorker {
    fn drop(&mut self) {
        if let Some(pinger) = self.pinger.take() {
            self.runtime.block_on(pinger.finish());
        }
    }
}

fn build_runtime(builder: &mut Builder) -> Result<Runtime> {
    let runtime = builder.enable_io().enable_time().build();
    Ok(runtime.map_err(tonic::Status::from)?)
}
