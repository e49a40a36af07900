"""Tests the calls, messages and errors of the blocking client."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest

import dromos
from dromos import AgonesSDK, StatusCode
from harness import TIMEOUT_SECONDS, Sidecar, find_free_port


def test_game_server_has_protobuf_message_interface(sdk: AgonesSDK) -> None:
    server = sdk.get_game_server()
    metadata = server.object_meta
    status = server.status
    assert (metadata.name, metadata.uid, metadata.labels) == ("local", "1234", {"islocal": "true"})
    assert server.spec.health.period_seconds == 3
    assert (status.state, status.ports[0].name, status.ports[0].port) == ("Ready", "default", 7777)
    assert (status.counters["rooms"].count, status.counters["rooms"].capacity) == (1, 10)
    assert status.lists["players"].values == ["test0", "test1", "test2"]
    assert (metadata.labels["absent"], status.counters["absent"].count, status.lists["absent"].capacity) == ("", 0, 0)
    assert status.HasField("players") and not dromos.GameServer().status.HasField("players")
    assert pickle.loads(pickle.dumps(server)) == server


def test_metadata_removal_deletes_key_and_empty_value_keeps_key(sdk: AgonesSDK) -> None:
    sdk.update_metadata(labels={"match": "42", "map": "harbor"}, annotations={"match": "42", "motd": "ようこそ\n"})
    sdk.remove_label("match")
    sdk.remove_annotation("match")
    sdk.update_metadata(labels={"map": None, "empty": ""})
    sdk.flush()
    metadata = sdk.get_game_server().object_meta
    assert metadata.labels == {"islocal": "true", "agones.dev/sdk-empty": ""}
    assert metadata.annotations == {"annotation": "true", "agones.dev/sdk-motd": "ようこそ\n"}


def test_rejected_call_has_code_and_does_not_affect_later_calls(sdk: AgonesSDK) -> None:
    with pytest.raises(dromos.InvalidArgumentError) as invalid_key_error:
        sdk.set_label(key="example.com/a", value="v")
    assert invalid_key_error.value.code() == StatusCode.INVALID_ARGUMENT
    with pytest.raises(dromos.RpcError) as out_of_range_error:
        sdk.increment_counter(key="rooms", amount=10)
    assert out_of_range_error.value.details().startswith("out of range")
    assert pickle.loads(pickle.dumps(invalid_key_error.value)).code() == StatusCode.INVALID_ARGUMENT
    with pytest.raises(dromos.RpcError):
        sdk.set_annotation("large", "x" * 10_000_000)
    with pytest.raises(TypeError):
        sdk.set_label("round", 1)  # type: ignore[arg-type]
    assert sdk.get_counter_count("rooms") == 1


def test_ready_if_seen_requires_latest_allocation(sdk: AgonesSDK, sidecar: Sidecar) -> None:
    with pytest.raises(TimeoutError):
        sdk.wait_for_allocation(timeout=0.05)
    sidecar.allocate("first")
    first = sdk.wait_for_allocation(timeout=TIMEOUT_SECONDS)
    sidecar.allocate("second")
    with pytest.raises(dromos.UnseenAllocationError):
        sdk.ready_if_seen(first)
    second = sdk.wait_for_allocation(after=first, timeout=TIMEOUT_SECONDS)
    assert [server.object_meta.labels["match"] for server in (first, second)] == ["first", "second"]
    sdk.ready_if_seen(second)
    assert sdk.get_game_server().status.state == "Ready"


def test_blocked_call_does_not_block_other_threads(sdk: AgonesSDK) -> None:
    sdk.set_counter_capacity("rooms", 201)
    with ThreadPoolExecutor(5) as executor:
        wait_future = executor.submit(sdk.wait_for_allocation, timeout=TIMEOUT_SECONDS)
        list(executor.map(lambda _: sdk.increment_counter("rooms", 1), range(200)))
        sdk.allocate()
        assert wait_future.result().status.counters["rooms"].count == 201


def test_calls_fail_before_connect_and_after_close(sidecar: Sidecar) -> None:
    sdk = AgonesSDK(port=sidecar.port)
    for _ in range(2):
        sdk.health()
        for call in (sdk.ready, sdk.watch, lambda: sdk.beta, lambda: sdk.get_counter_count("rooms")):
            with pytest.raises(dromos.NotConnectedError):
                call()
        with sdk:
            sdk.ready()
        sdk.close()


def test_close_cancels_call_on_another_thread(sdk: AgonesSDK) -> None:
    with ThreadPoolExecutor(1) as executor:
        wait_future = executor.submit(sdk.wait_for_allocation, timeout=TIMEOUT_SECONDS)
        sdk.get_game_server()
        sdk.close()
        assert isinstance(wait_future.exception(), dromos.NotConnectedError)


def test_connect_retries_until_sidecar_starts_or_timeout() -> None:
    port = find_free_port()
    sdk = AgonesSDK(port=port)
    with pytest.raises(dromos.TimedOutError, match="sdk-server --local"):
        sdk.connect(timeout=0.1)
    with ThreadPoolExecutor(1) as executor:
        connect_future = executor.submit(sdk.connect, TIMEOUT_SECONDS)
        with Sidecar(port=port):
            connect_future.result()
    sdk.close()


@pytest.mark.parametrize("port", ["abc", "0", "65536", "-1"])
def test_invalid_port_error_names_environment_variable(port: str, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("AGONES_SDK_GRPC_PORT", port)
    with pytest.raises(ValueError, match="AGONES_SDK_GRPC_PORT"):
        AgonesSDK()


@pytest.mark.parametrize("use_beta", [False, True])
def test_counter_and_list_calls_update_values(sdk: AgonesSDK, use_beta: bool) -> None:
    client = sdk.beta if use_beta else sdk
    client.set_counter_capacity("rooms", 20)
    client.set_counter_count("rooms", 5)
    client.increment_counter("rooms", 3)
    client.decrement_counter("rooms", 1)
    client.increment_counter("rooms", 0)
    assert (client.get_counter_count("rooms"), client.get_counter_capacity("rooms")) == (7, 20)

    client.set_list_capacity("players", 30)
    client.append_list_value("players", "ada")
    client.delete_list_value("players", "test0")
    assert client.get_list_values("players") == ["test1", "test2", "ada"]
    assert (client.get_list_length("players"), client.get_list_capacity("players")) == (3, 30)
    assert client.list_contains("players", "ada")


def test_only_beta_accepts_a_negative_amount(sdk: AgonesSDK) -> None:
    for call in (sdk.increment_counter, sdk.decrement_counter):
        with pytest.raises(dromos.InvalidArgumentError, match="amount"):
            call("rooms", -1)
    sdk.beta.decrement_counter("rooms", -3)
    sdk.beta.increment_counter("rooms", -1)
    assert sdk.get_counter_count("rooms") == 3


def test_reserve_rejects_negative_seconds(sdk: AgonesSDK) -> None:
    with pytest.raises(dromos.InvalidArgumentError, match="seconds"):
        sdk.reserve(-1)
    assert sdk.get_game_server().status.state == "Ready"
