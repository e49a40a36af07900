"""Tests the GIL, signals, interpreter exit and fork. Each game runs in a separate interpreter."""

import signal
import time

import pytest

from harness import Sidecar

OPEN_STREAMS_SOURCE = """
import threading
sdk.health()
updates = sdk.watch()
sdk.watch_game_server(lambda server: None)
"""

BLOCKING_CALLS = {
    "call": "sdk.wait_for_allocation()",
    "watch": "next(server for server in sdk.watch() if server.status.state == 'Allocated')",
}


@pytest.mark.parametrize("blocking_call", BLOCKING_CALLS.values(), ids=list(BLOCKING_CALLS))
def test_blocking_call_releases_gil(sidecar: Sidecar, blocking_call: str) -> None:
    with sidecar.start_game(f"import threading; threading.Timer(0.2, sdk.allocate).start(); {blocking_call}") as game:
        assert game.wait_for_exit() == ""


@pytest.mark.parametrize(
    "blocking_call",
    [*BLOCKING_CALLS.values(), "dromos.AgonesSDK(port=closed_port).connect(None)"],
    ids=[*BLOCKING_CALLS, "connect"],
)
def test_blocking_call_is_interrupted_by_sigint(sidecar: Sidecar, blocking_call: str) -> None:
    source = f"""
        import signal, socket
        signal.signal(signal.SIGINT, signal.default_int_handler)
        bound_socket = socket.socket()
        bound_socket.bind(("127.0.0.1", 0))
        closed_port = bound_socket.getsockname()[1]
        try:
            print("waiting")
            {blocking_call}
        except KeyboardInterrupt:
            print(sdk.get_game_server().status.state)
    """
    with sidecar.start_game(source) as game:
        game.wait_for_line("waiting")
        time.sleep(0.2)
        game.popen.send_signal(signal.SIGINT)
        assert game.wait_for_exit() == "waiting\nReady\n"


def test_signal_handler_can_call_sdk_during_blocking_call(sidecar: Sidecar) -> None:
    source = """
        import signal
        signal.signal(signal.SIGALRM, lambda *_: sdk.allocate())
        signal.setitimer(signal.ITIMER_REAL, 0.1)
        print(sdk.wait_for_allocation().status.state)
    """
    with sidecar.start_game(source) as game:
        assert game.wait_for_exit() == "Allocated\n"


def test_exit_is_clean_while_threads_and_streams_are_busy(sidecar: Sidecar) -> None:
    source = """
import asyncio, itertools, dromos.aio
def write_forever():
    for round_id in itertools.count():
        sdk.set_label("round", str(round_id))
        sdk.health()
        sdk.get_game_server()
async def read_forever():
    async with dromos.aio.AgonesSDK() as client:
        async for _ in client.watch():
            await client.get_game_server()
for target in (write_forever, sdk.wait_for_allocation, lambda: list(updates), lambda: asyncio.run(read_forever())):
    threading.Thread(target=target, daemon=True).start()
time.sleep(0.1)
sys.exit(3)
"""
    for _ in range(5):
        with sidecar.start_game(OPEN_STREAMS_SOURCE + source) as game:
            assert game.wait_for_exit(expected_code=3) == ""


@pytest.mark.parametrize(("package", "runner"), [("dromos", "(lambda _: _)"), ("dromos.aio", "asyncio.run")])
def test_exit_handler_can_call_shutdown(sidecar: Sidecar, package: str, runner: str) -> None:
    source = f"""
        import asyncio, atexit
        atexit.register(lambda: {runner}(exit_sdk.shutdown()))
        import {package}
        exit_sdk = {package}.AgonesSDK()
        {runner}(exit_sdk.connect())
        exit_sdk.health()
    """
    with sidecar.start_game(source) as game:
        assert game.wait_for_exit() == ""
    assert sidecar.call_rest_api("/gameserver")["status"]["state"] == "Shutdown"


def test_forked_child_opens_new_connections(sidecar: Sidecar) -> None:
    source = """
def call_forever():
    while True:
        sdk.get_game_server()
threading.Thread(target=call_forever, daemon=True).start()
for _ in range(9):
    if (child_pid := os.fork()) == 0:
        sdk.health()
        sdk.increment_counter("rooms", 1)
        assert next(sdk.watch()).status.state == "Ready"
        try:
            next(updates)
        except dromos.NotConnectedError:
            sdk.close()
            sys.exit(0)
        sys.exit(1)
    assert os.waitpid(child_pid, 0)[1] == 0
sdk.allocate()
print(next(server for server in updates if server.status.state == "Allocated").status.counters["rooms"].count)
"""
    with sidecar.start_game(OPEN_STREAMS_SOURCE + source) as game:
        assert game.wait_for_exit() == "10\n"


def test_forked_child_exit_leaves_parent_connected(sidecar: Sidecar) -> None:
    source = """
if (child_pid := os.fork()) == 0:
    sys.exit(0)
assert os.waitpid(child_pid, 0)[1] == 0
sdk.set_label("round", "1")
sdk.flush()
print([next(updates).object_meta.labels["agones.dev/sdk-round"] for _ in range(2)])
"""
    with sidecar.start_game(OPEN_STREAMS_SOURCE + source) as game:
        assert game.wait_for_exit() == "['', '1']\n"


def test_blocking_client_imports_neither_asyncio_nor_allocator(sidecar: Sidecar) -> None:
    with sidecar.start_game("print([name for name in ('asyncio', 'dromos.allocator') if name in sys.modules])") as game:
        assert game.wait_for_exit() == "[]\n"
