//! A caller that follows the documented retry protocol: it sets a retry key on each request, and
//! retries until it gets a server.

use std::time::{Duration, Instant};

use dromos_e2e::{GameClient, build_allocation, get_state, get_string, merge_json, wait_until};
use fastrand::Rng;
use serde_json::{Value, json};

use crate::context::{Allocation, Soak};

/// Short enough that callers sometimes time out on a call that is then committed.
const CALL_TIMEOUT: Duration = Duration::from_secs(4);
/// How long the allocator may wait for a Ready server.
const WAIT_DURATION: &str = "3s";

enum Protocol {
    Grpc,
    Rest,
}

/// Allocates from `fleet` through a random API, and increments the server's `allocations` counter.
/// A `lobby` server is shared, and a `duel` server is not.
pub async fn allocate(soak: &Soak, fleet: &'static str, rng: &mut Rng) -> Allocation {
    let retry_key = format!("k{}", rng.u64(..));
    let requested_at = Instant::now();
    let mut rng = rng.fork();
    let response = wait_until(
        &format!("a server of {fleet} for {retry_key}"),
        async || {
            let call = async {
                match rng.u8(..3) {
                    0 => allocate_through_kubernetes(soak, fleet, &retry_key).await,
                    1 => allocate_through_service(soak, fleet, &retry_key, Protocol::Grpc).await,
                    _ => allocate_through_service(soak, fleet, &retry_key, Protocol::Rest).await,
                }
            };
            let result = tokio::time::timeout(CALL_TIMEOUT, call)
                .await
                .unwrap_or(Err("the allocation call timed out".into()));
            if result.is_err() {
                soak.increment_count("allocation calls that were retried");
            }
            result
        },
    )
    .await;
    let server_name = get_string(&response, "/status/gameServerName").into();
    let game = GameClient::from_status(&response);
    let allocation = Allocation {
        fleet,
        retry_key,
        server_name,
        game,
        requested_at,
        completed_at: Instant::now(),
    };
    soak.allocations.borrow_mut().push(allocation.clone());
    allocation
}

/// Builds the request fields. The two APIs differ only in `selectors_field` and in the state names.
fn build_request(
    fleet: &str,
    retry_key: &str,
    selectors_field: &str,
    [allocated, ready]: [&str; 2],
) -> Value {
    let build_selector =
        |state| json!({"matchLabels": {"agones.dev/fleet": fleet}, "gameServerState": state});
    let selection = match fleet {
        "lobby" => json!({selectors_field: [build_selector(allocated), build_selector(ready)]}),
        _ => {
            json!({
                selectors_field: [build_selector(ready)],
                "metadata": {"labels": {"match": retry_key}},
            })
        }
    };
    merge_json(
        selection,
        json!({"counters": {"allocations": {"action": "Increment", "amount": 1}}}),
    )
}

async fn allocate_through_kubernetes(
    soak: &Soak,
    fleet: &str,
    retry_key: &str,
) -> Result<Value, String> {
    let annotations = json!({"dromos/retry-key": retry_key, "dromos/wait": WAIT_DURATION});
    let spec = build_request(fleet, retry_key, "selectors", ["Allocated", "Ready"]);
    let request = merge_json(
        build_allocation(fleet),
        json!({"metadata": {"annotations": annotations}, "spec": spec}),
    );
    let response = soak
        .ns
        .allocations()
        .try_create(&request)
        .await
        .map_err(|error| error.to_string())?;
    if get_state(&response) == "Allocated" {
        Ok(response)
    } else {
        Err(response["status"].to_string())
    }
}

async fn allocate_through_service(
    soak: &Soak,
    fleet: &str,
    retry_key: &str,
    protocol: Protocol,
) -> Result<Value, String> {
    let request = build_request(
        fleet,
        retry_key,
        "gameServerSelectors",
        ["ALLOCATED", "READY"],
    );
    let request = merge_json(request, json!({"namespace": soak.ns.name}));
    let headers = [
        ("dromos-retry-key", retry_key),
        ("dromos-wait", WAIT_DURATION),
    ];
    let response = match protocol {
        Protocol::Grpc => soak
            .allocator_client
            .allocate(&request, &headers)
            .await
            .map_err(|status| status.to_string())?,
        Protocol::Rest => soak
            .allocator_service
            .post("/gameserverallocation", &headers, request)
            .await
            .map_err(|error| error.to_string())?
            .into_body(),
    };
    if response["gameServerName"].is_string() {
        Ok(json!({"status": response}))
    } else {
        Err(response.to_string())
    }
}

/// Prints the latency of lobby allocations. The lobby always has capacity, so the faults alone
/// cause the waits.
pub fn print_latencies(allocations: &[Allocation]) {
    let joins = allocations
        .iter()
        .filter(|allocation| allocation.fleet == "lobby");
    let mut latencies: Vec<_> = joins
        .map(|allocation| allocation.completed_at - allocation.requested_at)
        .collect();
    latencies.sort();
    let [median, p99, max] =
        [50, 99, 100].map(|percent| latencies[(latencies.len() - 1) * percent / 100]);
    println!(
        "a seat in the lobby, retries included: \
         median {median:.1?}, p99 {p99:.1?}, longest {max:.1?}"
    );
}
