//! A TCP proxy between the cluster's Pods and its API server, which delays or drops responses.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use dromos_e2e::{Cluster, CommandOutput};
use parking_lot::Mutex;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until};

const API_SERVER_PORT: u16 = 6443;

#[derive(Clone, Default)]
pub enum ResponseFault {
    #[default]
    None,
    Delay(Duration),
    /// Every second request reaches the API server, and its connection is closed when the response
    /// begins.
    Drop,
}

#[derive(Clone, Default)]
pub struct FaultProxy(Arc<ProxyState>);

#[derive(Default)]
struct ProxyState {
    fault: Mutex<ResponseFault>,
    response_count: AtomicU64,
    affected_count: AtomicU64,
}

impl FaultProxy {
    /// Starts the proxy, and redirects Pods to it with an iptables rule. The rule is in the
    /// cluster's network namespace, and is removed with it.
    pub async fn start(cluster: &Cluster) -> Self {
        let listener = cluster
            .spawn(TcpListener::bind((Cluster::NODE_IP, 0)))
            .await
            .unwrap()
            .unwrap();
        let rule =
            "-w -t nat -I PREROUTING -d 10.96.0.1 -p tcp --dport 443 -j DNAT --to-destination";
        // kube-proxy inserts its rule at the top once, so this rule must be inserted later.
        dromos_e2e::wait_until("kube-proxy's rules", async || {
            let mut list_rules = cluster.build_command("iptables");
            list_rules.args(["-w", "-t", "nat", "-S", "PREROUTING"]);
            let output = CommandOutput::capture(&mut list_rules, "").await;
            output.stdout.contains("KUBE-SERVICES")
        })
        .await;
        let mut insert_rule = cluster.build_command("iptables");
        insert_rule
            .args(rule.split(' '))
            .arg(listener.local_addr().unwrap().to_string());
        CommandOutput::capture(&mut insert_rule, "")
            .await
            .assert_success();
        let proxy = Self::default();
        let state = proxy.0.clone();
        cluster.spawn(async move {
            loop {
                let (pod, _) = listener.accept().await.unwrap();
                tokio::spawn(state.clone().serve_connection(pod));
            }
        });
        proxy
    }

    pub fn set_fault(&self, fault: ResponseFault) {
        *self.0.fault.lock() = fault;
    }

    /// The number of responses that were delayed or dropped so far.
    pub fn affected_count(&self) -> u64 {
        self.0.affected_count.load(Ordering::Relaxed)
    }
}

impl ProxyState {
    async fn serve_connection(self: Arc<Self>, mut pod: TcpStream) -> io::Result<()> {
        let mut server = TcpStream::connect((Cluster::NODE_IP, API_SERVER_PORT)).await?;
        pod.set_nodelay(true)?;
        server.set_nodelay(true)?;
        let (mut from_pod, mut to_pod) = pod.split();
        let (mut from_server, mut to_server) = server.split();
        let (chunk_sender, mut chunk_receiver) = mpsc::unbounded_channel();
        let is_awaiting_response = AtomicBool::new(false);
        let forward_requests = async {
            while let Some(bytes) = read_chunk(&mut from_pod).await {
                is_awaiting_response.store(true, Ordering::Relaxed);
                to_server.write_all(&bytes).await?;
            }
            Ok(())
        };
        let read_responses = async {
            // The first response is the TLS handshake. Dropping it would only fail the connect.
            let mut response_number = 0;
            while let Some(bytes) = read_chunk(&mut from_server).await {
                let is_new_response = is_awaiting_response.swap(false, Ordering::Relaxed);
                response_number += u32::from(is_new_response);
                let Some(delay) = self.compute_delay(is_new_response && response_number > 1) else {
                    break;
                };
                chunk_sender.send((Instant::now() + delay, bytes)).ok();
            }
            drop(chunk_sender);
        };
        let write_responses = async {
            while let Some((deliver_at, bytes)) = chunk_receiver.recv().await {
                sleep_until(deliver_at).await;
                to_pod.write_all(&bytes).await?;
            }
            Ok(())
        };
        tokio::select! {
            result = forward_requests => result,
            (_, result) = async { tokio::join!(read_responses, write_responses) } => result,
        }
    }

    /// Returns how long to delay the API server's bytes, or `None` to drop them.
    fn compute_delay(&self, is_response_start: bool) -> Option<Duration> {
        let fault = self.fault.lock().clone();
        let delay = match fault {
            ResponseFault::Delay(delay) => Some(delay),
            ResponseFault::Drop if is_response_start => {
                let response_index = self.response_count.fetch_add(1, Ordering::Relaxed);
                if !response_index.is_multiple_of(2) {
                    return Some(Duration::ZERO);
                }
                None
            }
            _ => return Some(Duration::ZERO),
        };
        self.affected_count
            .fetch_add(is_response_start.into(), Ordering::Relaxed);
        delay
    }
}

async fn read_chunk(reader: &mut (impl AsyncReadExt + Unpin)) -> Option<Vec<u8>> {
    let mut bytes = Vec::with_capacity(16 * 1024);
    match reader.read_buf(&mut bytes).await {
        Ok(0) | Err(_) => None,
        Ok(_) => Some(bytes),
    }
}
