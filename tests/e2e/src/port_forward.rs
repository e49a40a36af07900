//! A TCP proxy from one isolated cluster to another.

use std::net::SocketAddr;

use tokio::net::{TcpListener, TcpStream};

use crate::Cluster;

impl Cluster {
    /// Starts a TCP proxy to `target` in `other`, and returns its address for this cluster's Pods.
    pub async fn forward_to(&self, other: &Cluster, target: SocketAddr) -> SocketAddr {
        let listener = self
            .spawn(TcpListener::bind((Self::NODE_IP, 0)))
            .await
            .unwrap()
            .expect("cannot bind the proxy");
        let address = listener.local_addr().expect("the listener has no address");
        let target_runtime = other.network().runtime.clone();
        self.spawn(async move {
            while let Ok((mut downstream, _)) = listener.accept().await {
                target_runtime.spawn(async move {
                    let mut upstream = TcpStream::connect(target).await?;
                    downstream.set_nodelay(true)?;
                    upstream.set_nodelay(true)?;
                    tokio::io::copy_bidirectional(&mut downstream, &mut upstream).await
                });
            }
        });
        address
    }
}
