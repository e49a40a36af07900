//! The allocator clients of the Rust and Python SDKs, against the allocator service.

mod overload;
mod python;
mod relay;

use std::time::Duration;

use dromos_e2e::{Namespace, build_podless_fleet, get_name, get_state, merge_json, wait_until};
use dromos_sdk::Code;
use dromos_sdk::allocator::{
    AllocationRequest, Allocator, CallOptions, CounterAction, Error, Options, Pem, Tls, in_fleet,
};
use serde_json::json;

use self::relay::Relay;

const WAIT_TIMEOUT: Duration = Duration::from_secs(100);

#[tokio::test]
async fn allocate_returns_server_or_unallocated_reason() {
    let ns = Namespace::new_idle("clients").await;
    let client_config = ns.cluster.create_allocator_client_config().await;
    let allocator = Allocator::new(client_config.options()).unwrap();
    let get_unallocated_reason = async || match allocator.allocate(build_request(&ns)).await {
        Err(Error::NoneAvailable { reason }) => reason.unwrap(),
        other => panic!("expected no server, got {other:?}"),
    };
    assert_eq!(get_unallocated_reason().await, "NoSuchLabels");

    let keyed_options = CallOptions {
        retry_key: Some(ns.name.clone()),
        wait: WAIT_TIMEOUT,
    };
    let (server, ()) = tokio::join!(
        allocator.allocate_with(build_request(&ns), keyed_options.clone()),
        create_fleet(&ns, 1)
    );
    let server = server.unwrap();
    assert_eq!(
        list_allocations(&ns).await,
        [(server.game_server_name.clone(), 1)]
    );
    assert_eq!(get_unallocated_reason().await, "NoneReady");
    let retry_result = allocator
        .allocate_with(build_request(&ns), keyed_options)
        .await;
    assert_eq!(
        retry_result.unwrap().game_server_name,
        server.game_server_name
    );

    match allocator.allocate(AllocationRequest::default()).await {
        Err(Error::Refused(status)) => {
            assert_eq!(status.code(), Code::InvalidArgument);
            assert!(status.message().contains("namespace"), "{status}");
        }
        other => panic!("expected a rejection, got {other:?}"),
    }
}

#[tokio::test]
async fn lost_response_allocates_no_second_server() {
    let ns = Namespace::new_idle("clients").await;
    let client_config = ns.cluster.create_allocator_client_config().await;
    let (relay, allocator) = connect_through_relay(&ns, client_config.options()).await;
    relay.drop_responses();
    let server = allocator
        .allocate_with(build_request(&ns), build_wait_options())
        .await
        .unwrap();
    assert_eq!(list_allocations(&ns).await, [(server.game_server_name, 1)]);
}

#[tokio::test]
async fn retry_key_of_in_doubt_error_finds_server_when_retries_are_disabled() {
    let ns = Namespace::new_idle("clients").await;
    let client_config = ns.cluster.create_allocator_client_config().await;
    let (relay, allocator) = connect_through_relay(
        &ns,
        Options {
            retry: false,
            ..client_config.options()
        },
    )
    .await;
    relay.drop_responses();
    let disconnect_after_commit = async {
        wait_until("the allocation to be stored", async || {
            !list_allocations(&ns).await.is_empty()
        })
        .await;
        relay.close_connections();
    };
    let (result, ()) = tokio::join!(
        allocator.allocate_with(build_request(&ns), build_wait_options()),
        disconnect_after_commit
    );
    let Err(Error::InDoubt { retry_key, .. }) = result else {
        panic!("expected Error::InDoubt, got {result:?}")
    };

    let retry_options = CallOptions {
        retry_key: Some(retry_key),
        ..build_wait_options()
    };
    let server = wait_until("a response", async || {
        allocator
            .allocate_with(build_request(&ns), retry_options.clone())
            .await
    })
    .await;
    assert_eq!(list_allocations(&ns).await, [(server.game_server_name, 1)]);
}

#[tokio::test]
async fn certificate_errors_are_named_and_corrected_files_are_reloaded() {
    let ns = Namespace::new_idle("clients").await;
    let client_config = ns.cluster.create_allocator_client_config().await;
    let self_signed = rcgen::generate_simple_self_signed(["stranger".to_owned()]).unwrap();
    let build_client = |tls| {
        Allocator::new(Options {
            tls: Some(tls),
            ..client_config.options()
        })
        .unwrap()
    };
    let assert_setup_error = async |allocator: &Allocator, expected_text: &str| match allocator
        .allocate(build_request(&ns))
        .await
    {
        Err(Error::Setup(message)) => assert!(message.contains(expected_text), "{message}"),
        other => panic!("expected {expected_text:?}, got {other:?}"),
    };
    assert_setup_error(
        &build_client(Tls {
            identity: None,
            ..client_config.tls()
        }),
        "requires a client certificate",
    )
    .await;
    assert_setup_error(
        &build_client(Tls {
            ca: Pem::Text(self_signed.cert.pem().into()),
            ..client_config.tls()
        }),
        "is not trusted",
    )
    .await;
    assert_setup_error(
        &build_client(Tls {
            server_name: Some("elsewhere".into()),
            ..client_config.tls()
        }),
        "elsewhere",
    )
    .await;

    let identity_paths =
        ["tls.crt", "tls.key"].map(|name| client_config.certificate_directory.path().join(name));
    let write_identity = |contents: [String; 2]| {
        for (path, content) in identity_paths.iter().zip(contents) {
            std::fs::write(path, content).unwrap();
        }
    };
    let valid_identity = identity_paths
        .each_ref()
        .map(|path| std::fs::read_to_string(path).unwrap());
    write_identity([
        self_signed.cert.pem(),
        self_signed.signing_key.serialize_pem(),
    ]);
    let allocator = build_client(client_config.tls());
    assert_setup_error(&allocator, "does not accept the client certificate").await;
    write_identity(valid_identity);
    std::assert_matches!(
        allocator.allocate(build_request(&ns)).await,
        Err(Error::NoneAvailable { .. })
    );
}

/// Creates a Fleet of 3 servers, and a client that is connected to the service through a relay.
async fn connect_through_relay(ns: &Namespace, options: Options) -> (Relay, Allocator) {
    let relay = Relay::start(&options.endpoint).await;
    let tls = options.tls.map(|tls| Tls {
        server_name: Some("agones-allocator".into()),
        ..tls
    });
    let allocator = Allocator::new(Options {
        endpoint: relay.endpoint.clone(),
        tls,
        ..options
    })
    .unwrap();
    create_fleet(ns, 3).await;
    let unmatched_request = AllocationRequest {
        game_server_selectors: vec![in_fleet("absent")],
        ..build_request(ns)
    };
    wait_until("a connection", async || {
        matches!(
            allocator.allocate(unmatched_request.clone()).await,
            Err(Error::NoneAvailable { .. })
        )
    })
    .await;
    (relay, allocator)
}

async fn create_fleet(ns: &Namespace, replicas: usize) {
    let spec = json!({
        "ports": [
            {"name": "game", "portPolicy": "Static", "hostPort": 7777, "containerPort": 7777},
        ],
        "counters": {"rooms": {"capacity": 10}},
        "lists": {"players": {"capacity": 4, "values": ["bot"]}},
    });
    let fleet = merge_json(
        build_podless_fleet("harbor", replicas, "192.0.2.1"),
        json!({"spec": {"template": {"spec": spec}}}),
    );
    ns.fleets().create(&fleet).await;
    ns.fleets()
        .wait_until("harbor", "Ready", |fleet| {
            fleet["status"]["replicas"] == replicas
        })
        .await;
}

/// Builds a request that allocates a Ready server and increments its counter `rooms`.
fn build_request(ns: &Namespace) -> AllocationRequest {
    let increment = CounterAction {
        action: Some("Increment".to_owned().into()),
        amount: Some(1.into()),
        capacity: None,
    };
    AllocationRequest {
        namespace: ns.name.clone(),
        game_server_selectors: vec![in_fleet("harbor")],
        counters: [("rooms".to_owned(), increment)].into(),
        ..Default::default()
    }
}

fn build_wait_options() -> CallOptions {
    CallOptions {
        wait: WAIT_TIMEOUT,
        ..Default::default()
    }
}

/// Returns the name of each Allocated server and the count of its counter `rooms`.
async fn list_allocations(ns: &Namespace) -> Vec<(String, i64)> {
    let mut allocations = Vec::new();
    for server in ns.game_servers().list().await {
        if get_state(&server) == "Allocated" {
            let count = server["status"]["counters"]["rooms"]["count"].as_i64();
            allocations.push((get_name(&server).to_owned(), count.unwrap()));
        }
    }
    allocations
}
