//! Listens on one port, over IPv4 and IPv6.

use std::io;
use std::net::{AddrParseError, IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use hyper_util::rt::TokioIo;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::sleep;
use tokio_util::task::TaskTracker;

use crate::limits::MAX_CONNECTIONS;

const ACCEPT_RETRY_DELAY: Duration = Duration::from_millis(50);

pub type Socket = TokioIo<TcpStream>;

#[derive(Debug, thiserror::Error)]
pub enum BindError {
    #[error("--address {host:?} is not an IP address or localhost")]
    InvalidHost {
        host: String,
        source: AddrParseError,
    },
    #[error("{address}")]
    Io {
        address: SocketAddr,
        source: io::Error,
    },
}

pub struct Listener {
    /// The address of the first socket, with the assigned port.
    pub address: SocketAddr,
    sockets: Vec<TcpListener>,
}

impl Listener {
    /// `host` is `localhost`, an IP address, or empty for every interface. `port` 0 picks a free
    /// one.
    pub fn bind(host: &str, port: u16) -> Result<Self, BindError> {
        match host {
            // Clients resolve `localhost` to either IP version.
            "localhost" => {
                let mut listener = Self::bind_ip(Ipv4Addr::LOCALHOST.into(), port)?;
                listener.try_add_ip(Ipv6Addr::LOCALHOST.into());
                Ok(listener)
            }
            "" => {
                let mut listener = Self::bind_ip(Ipv6Addr::UNSPECIFIED.into(), port)
                    .or_else(|_| Self::bind_ip(Ipv4Addr::UNSPECIFIED.into(), port))?;
                // An IPv6 socket accepts IPv4 connections too, except on Windows.
                if cfg!(windows) {
                    listener.try_add_ip(Ipv4Addr::UNSPECIFIED.into());
                }
                Ok(listener)
            }
            _ => match host.trim_matches(['[', ']']).parse() {
                Ok(ip) => Self::bind_ip(ip, port),
                Err(source) => Err(BindError::InvalidHost {
                    host: host.to_owned(),
                    source,
                }),
            },
        }
    }

    fn bind_ip(ip: IpAddr, port: u16) -> Result<Self, BindError> {
        let address = SocketAddr::new(ip, port);
        let to_bind_error = |source| BindError::Io { address, source };
        let socket = bind_socket(address).map_err(to_bind_error)?;
        Ok(Self {
            address: socket.local_addr().map_err(to_bind_error)?,
            sockets: vec![socket],
        })
    }

    /// Listens on the same port of `ip` too. Errors are ignored: its IP version may be disabled.
    fn try_add_ip(&mut self, ip: IpAddr) {
        if let Ok(socket) = bind_socket(SocketAddr::new(ip, self.address.port())) {
            self.sockets.push(socket);
        }
    }

    /// Runs `serve_connection` for each connection, in a task that `connections` tracks. A
    /// connection past `MAX_CONNECTIONS` is closed immediately.
    pub fn spawn_accept_loops<F>(
        self,
        connections: &TaskTracker,
        serve_connection: impl Fn(Socket) -> F + Clone + Send + 'static,
    ) where
        F: Future<Output = ()> + Send + 'static,
    {
        let permits = Arc::new(Semaphore::new(MAX_CONNECTIONS));
        for socket in self.sockets {
            tokio::spawn(accept_connections(
                socket,
                permits.clone(),
                connections.clone(),
                serve_connection.clone(),
            ));
        }
    }
}

async fn accept_connections<F>(
    listener: TcpListener,
    permits: Arc<Semaphore>,
    connections: TaskTracker,
    serve_connection: impl Fn(Socket) -> F,
) where
    F: Future<Output = ()> + Send + 'static,
{
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            // Most likely the process is out of file descriptors.
            sleep(ACCEPT_RETRY_DELAY).await;
            continue;
        };
        let Ok(permit) = permits.clone().try_acquire_owned() else {
            continue;
        };
        let _ = stream.set_nodelay(true);
        let connection = Box::pin(serve_connection(TokioIo::new(stream)));
        connections.spawn(async move {
            connection.await;
            drop(permit);
        });
    }
}

fn bind_socket(address: SocketAddr) -> io::Result<TcpListener> {
    let listener = std::net::TcpListener::bind(address)?;
    listener.set_nonblocking(true)?;
    TcpListener::from_std(listener)
}
