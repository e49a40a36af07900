//! A TCP relay that injects faults into its open connections. Later connections are unaffected.

use tokio::io::copy;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;

pub struct Relay {
    pub endpoint: String,
    drop_signal: watch::Sender<()>,
    close_signal: watch::Sender<()>,
}

impl Relay {
    /// Listens on a free local port, and relays each connection to `target`.
    pub async fn start(target: &str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let endpoint = listener.local_addr().unwrap().to_string();
        let relay = Self {
            endpoint,
            drop_signal: watch::Sender::default(),
            close_signal: watch::Sender::default(),
        };
        let target = target.to_owned();
        let drop_signal = relay.drop_signal.clone();
        let close_signal = relay.close_signal.clone();
        tokio::spawn(async move {
            while let Ok((client_socket, _)) = listener.accept().await {
                tokio::spawn(relay_connection(
                    client_socket,
                    target.clone(),
                    drop_signal.subscribe(),
                    close_signal.subscribe(),
                ));
            }
        });
        relay
    }

    /// Stops forwarding responses on the open connections. Requests are still forwarded.
    pub fn drop_responses(&self) {
        self.drop_signal.send_replace(());
    }

    pub fn close_connections(&self) {
        self.close_signal.send_replace(());
    }
}

async fn relay_connection(
    mut client_socket: TcpStream,
    target: String,
    mut drop_signal: watch::Receiver<()>,
    mut close_signal: watch::Receiver<()>,
) {
    let Ok(mut service_socket) = TcpStream::connect(target).await else {
        return;
    };
    let (mut requests, mut client_writer) = client_socket.split();
    let (mut responses, mut service_writer) = service_socket.split();
    let forward_responses = async {
        tokio::select! {
            biased;
            _ = drop_signal.changed() => std::future::pending().await,
            _ = copy(&mut responses, &mut client_writer) => {}
        }
    };
    tokio::select! {
        _ = close_signal.changed() => {}
        _ = copy(&mut requests, &mut service_writer) => {}
        () = forward_responses => {}
    }
}
