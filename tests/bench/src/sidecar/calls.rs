//! SDK calls per second of the sidecar's CPU time, and their p99 latency. Responses are read to the
//! end and not decoded.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use bytes::Bytes;
use dromos_e2e::{Namespace, ResourceUsage, Sidecar};
use dromos_proto::{beta, sdk};
use futures::future::try_join_all;
use http::Request;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::Frame;
use prost::Message;
use serde_json::json;
use tonic::body::Body;
use tonic::transport::Channel;
use tower::ServiceExt;

use super::process;
use crate::measure::{Bench, percentile};
use crate::report::Figure;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Call {
    Health,
    GetGameServer,
    GetCounter,
    GetList,
    SetLabel,
    UpdateCounter,
    /// An addition, then its removal.
    AddRemoveListValue,
}

impl Call {
    const ALL: [Self; 7] = [
        Self::Health,
        Self::GetGameServer,
        Self::GetCounter,
        Self::GetList,
        Self::SetLabel,
        Self::UpdateCounter,
        Self::AddRemoveListValue,
    ];

    /// Builds the REST request, as `METHOD path body`.
    fn build_rest_request(self, value: String, is_addition: bool) -> String {
        match self {
            Self::Health => "POST /health {}".into(),
            Self::GetGameServer => "GET /gameserver".into(),
            Self::GetCounter => "GET /v1beta1/counters/rooms".into(),
            Self::GetList => "GET /v1beta1/lists/players".into(),
            Self::SetLabel => format!(
                "PUT /metadata/label {}",
                json!({"key": "score", "value": value})
            ),
            Self::UpdateCounter => r#"PATCH /v1beta1/counters/rooms {"countDiff":"1"}"#.into(),
            Self::AddRemoveListValue => {
                let verb = if is_addition { "add" } else { "remove" };
                format!(
                    "POST /v1beta1/lists/players:{verb}Value {}",
                    json!({"value": value})
                )
            }
        }
    }

    /// Returns the gRPC method, without the prefix `agones.dev.sdk.`, and the encoded request.
    fn build_grpc_request(self, value: String, is_addition: bool) -> (&'static str, Vec<u8>) {
        let rooms = "rooms".into();
        let players = "players".into();
        match self {
            Self::Health => ("SDK/Health", Vec::new()),
            Self::GetGameServer => ("SDK/GetGameServer", Vec::new()),
            Self::GetCounter => (
                "beta.SDK/GetCounter",
                beta::GetCounterRequest { name: rooms }.encode_to_vec(),
            ),
            Self::GetList => (
                "beta.SDK/GetList",
                beta::GetListRequest { name: players }.encode_to_vec(),
            ),
            Self::SetLabel => (
                "SDK/SetLabel",
                sdk::KeyValue {
                    key: "score".into(),
                    value,
                }
                .encode_to_vec(),
            ),
            Self::UpdateCounter => {
                let update = beta::CounterUpdateRequest {
                    name: rooms,
                    count_diff: 1,
                    ..Default::default()
                };
                (
                    "beta.SDK/UpdateCounter",
                    beta::UpdateCounterRequest {
                        counter_update_request: Some(update),
                    }
                    .encode_to_vec(),
                )
            }
            // The two requests have the same fields.
            Self::AddRemoveListValue => (
                if is_addition {
                    "beta.SDK/AddListValue"
                } else {
                    "beta.SDK/RemoveListValue"
                },
                beta::AddListValueRequest {
                    name: players,
                    value,
                }
                .encode_to_vec(),
            ),
        }
    }
}

#[derive(Default)]
struct CallStats {
    call_count: usize,
    rejected_count: usize,
    latencies: Vec<Duration>,
}

pub async fn measure(
    ns: &Namespace,
    bench: &Bench,
    duration: Duration,
    caller_count: u32,
) -> Result<()> {
    let rate_table = bench
        .report
        .table("SDK calls for each second of the sidecar's CPU");
    let latency_table = bench.report.table("SDK calls, p99");
    let rejection_table = bench.report.table("Valid SDK calls that were refused");
    // Each caller's addition takes the list up to its capacity.
    for (size, players) in [
        ("small", 3),
        ("list of 1,000", 1000 - caller_count as usize),
    ] {
        let mut sidecars = Vec::new();
        for &system in &bench.systems {
            let server_name = process::create_server(ns, players).await;
            sidecars.push((
                system,
                process::start_sidecar(ns, system, &server_name).await,
            ));
        }
        for (call, protocol) in Call::ALL
            .into_iter()
            .flat_map(|call| [(call, "gRPC"), (call, "REST")])
        {
            for (system, sidecar) in &sidecars {
                let channel = sidecar.connect_grpc().await;
                let channel = if protocol == "gRPC" {
                    Some(&channel)
                } else {
                    None
                };
                let run_callers =
                    async |duration: Duration| {
                        try_join_all((0..caller_count).map(|_| {
                            repeat_call(call, sidecar, channel, Instant::now() + duration)
                        }))
                        .await
                    };
                run_callers(duration / 10).await?;
                let initial_cpu_time = ResourceUsage::measure_process(sidecar.pid()).cpu_time;
                let caller_stats = run_callers(duration).await?;
                let cpu_time =
                    ResourceUsage::measure_process(sidecar.pid()).cpu_time - initial_cpu_time;

                let row = format!("{call:?}, {protocol}, {size}");
                let call_count: usize = caller_stats.iter().map(|stats| stats.call_count).sum();
                let rejected_count: usize =
                    caller_stats.iter().map(|stats| stats.rejected_count).sum();
                let table = if row == "GetGameServer, gRPC, small" {
                    &rate_table.charted()
                } else {
                    &rate_table
                };
                table.record(
                    &row,
                    *system,
                    Figure::PerSecond(call_count as f64 / cpu_time.as_secs_f64()),
                );
                let latencies = caller_stats
                    .iter()
                    .flat_map(|stats| stats.latencies.iter().copied())
                    .collect::<Vec<_>>();
                if !latencies.is_empty() {
                    latency_table.record(&row, *system, Figure::Time(percentile(&latencies, 99)));
                }
                if rejected_count > 0 {
                    rejection_table.record(&row, *system, Figure::Cost(rejected_count as f64));
                }
            }
        }
    }
    Ok(())
}

/// Repeats `call` until `deadline`, over gRPC if `channel` is given and otherwise over REST.
async fn repeat_call(
    call: Call,
    sidecar: &Sidecar,
    channel: Option<&Channel>,
    deadline: Instant,
) -> Result<CallStats> {
    if let Some(channel) = channel
        && call == Call::Health
    {
        return stream_pings(channel, deadline).await;
    }
    let mut stats = CallStats::default();
    while Instant::now() < deadline {
        let value = fastrand::u64(..).to_string();
        for is_addition in [true, false] {
            let started_at = Instant::now();
            let is_accepted = match channel {
                None => {
                    let request = call.build_rest_request(value.clone(), is_addition);
                    sidecar.send_command(&request).await.status == 200
                }
                Some(channel) => {
                    let (method, message) = call.build_grpc_request(value.clone(), is_addition);
                    send_grpc_request(
                        channel,
                        method,
                        Body::new(Full::new(frame_grpc_message(&message))),
                    )
                    .await?
                }
            };
            stats.latencies.push(started_at.elapsed());
            stats.call_count += 1;
            stats.rejected_count += usize::from(!is_accepted);
            if call != Call::AddRemoveListValue {
                break;
            }
        }
    }
    Ok(stats)
}

/// A ping has no response, and so no latency. Each is sent in a separate packet, as in a game.
async fn stream_pings(channel: &Channel, deadline: Instant) -> Result<CallStats> {
    let (sender, mut receiver) = tokio::sync::mpsc::channel(1);
    let pings = StreamBody::new(futures::stream::poll_fn(move |context| {
        receiver.poll_recv(context)
    }));
    let send_pings = async move {
        let mut call_count = 0;
        while Instant::now() < deadline
            && sender
                .send(Ok::<_, !>(Frame::data(frame_grpc_message(&[]))))
                .await
                .is_ok()
        {
            call_count += 1;
            tokio::time::sleep(Duration::from_micros(100)).await;
        }
        call_count
    };
    let (is_accepted, call_count) = tokio::join!(
        send_grpc_request(channel, "SDK/Health", Body::new(pings)),
        send_pings
    );
    ensure!(is_accepted?, "the health stream failed");
    Ok(CallStats {
        call_count,
        ..CallStats::default()
    })
}

fn frame_grpc_message(message: &[u8]) -> Bytes {
    [&[0][..], &(message.len() as u32).to_be_bytes(), message]
        .concat()
        .into()
}

/// Sends a gRPC request, and returns whether its status was OK.
async fn send_grpc_request(channel: &Channel, method: &str, body: Body) -> Result<bool> {
    let request = Request::post(format!("/agones.dev.sdk.{method}"))
        .header("content-type", "application/grpc");
    let response = channel
        .clone()
        .oneshot(request.header("te", "trailers").body(body)?)
        .await?;
    let body = response.into_body().collect().await?;
    Ok(body
        .trailers()
        .is_some_and(|trailers| trailers["grpc-status"] == "0"))
}
