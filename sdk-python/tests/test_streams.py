"""Tests watches and health pings, also across a restart of the sidecar."""

import itertools
import queue
import threading

import pytest

from dromos import AgonesSDK, GameServer, RpcError, StatusCode
from harness import STRICT_HEALTH_ARGS, TIMEOUT_SECONDS, Sidecar

# Four seconds between pings, which exceeds the initial delay plus one health period.
POLLS_PER_PING = 80


def test_watch_yields_each_state_and_ends_after_shutdown(sdk: AgonesSDK, sidecar: Sidecar) -> None:
    updates = sdk.watch()
    sdk.reserve(0)
    sdk.allocate()
    sdk.shutdown()
    assert [next(updates).status.state for _ in range(4)] == ["Ready", "Reserved", "Allocated", "Shutdown"]
    assert updates.poll() is None
    sidecar.kill()
    assert list(updates) == []


@pytest.mark.parametrize("stop_method", ["stop", "close"])
def test_watch_can_be_stopped_from_another_thread(sdk: AgonesSDK, stop_method: str) -> None:
    updates = sdk.watch()
    next(updates)
    threading.Timer(0.1, updates.stop if stop_method == "stop" else sdk.close).start()
    assert list(updates) == []


def test_watch_callback_is_retried_after_exception(sdk: AgonesSDK, caplog: pytest.LogCaptureFixture) -> None:
    states: queue.Queue[str] = queue.Queue()

    def callback(server: GameServer) -> None:
        states.put(server.status.state)
        if not caplog.records:
            raise KeyError("a bug in the game")

    sdk.watch_game_server(callback, retry_interval=0.01)
    assert [states.get(timeout=TIMEOUT_SECONDS) for _ in range(2)] == ["Ready", "Ready"]
    assert "a bug in the game" in caplog.text
    sdk.allocate()
    assert states.get(timeout=TIMEOUT_SECONDS) == "Allocated"

    sdk.close()
    for thread in threading.enumerate():
        if thread.name == "dromos-watch":
            thread.join(TIMEOUT_SECONDS)
            assert not thread.is_alive()


def test_streams_and_calls_reconnect_after_restart(sdk: AgonesSDK, sidecar: Sidecar) -> None:
    updates = sdk.watch()
    assert next(updates).object_meta.name == "local"
    sdk.health()
    sidecar.restart(*STRICT_HEALTH_ARGS)
    assert next(updates).object_meta.name == "strict"
    poll_indexes = itertools.count()

    def ping_rarely() -> None:
        if next(poll_indexes) % POLLS_PER_PING == 0:
            sdk.health()

    # Local mode starts health checks at the first ping, so a missed ping proves that one arrived and that the SDK
    # sent no more by itself.
    sidecar.wait_for_line("missed a health ping", on_poll=ping_rarely)
    sidecar.wait_for_line("sends health pings again", on_poll=sdk.health)
    sdk.shutdown()
    assert next(updates).status.state == "Shutdown"


def test_first_call_after_restart_applies_once(sdk: AgonesSDK, sidecar: Sidecar) -> None:
    for _ in range(5):
        sidecar.restart()
        sdk.increment_counter("rooms", 1)
        assert sdk.get_counter_count("rooms") == 2
    with pytest.raises(RpcError) as flush_error:
        sdk.flush()
    assert flush_error.value.code() == StatusCode.DATA_LOSS
