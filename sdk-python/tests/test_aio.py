"""Tests the asyncio client."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable

import pytest

import dromos
from dromos import aio, alpha, beta
from harness import TIMEOUT_SECONDS, Sidecar


def with_client(test: Callable[[aio.AgonesSDK, Sidecar], Awaitable[None]]) -> Callable[[Sidecar], None]:
    async def run_with_client(sidecar: Sidecar) -> None:
        async with aio.AgonesSDK(port=sidecar.port) as sdk:
            await asyncio.wait_for(test(sdk, sidecar), TIMEOUT_SECONDS)

    return lambda sidecar: asyncio.run(run_with_client(sidecar))


@with_client
async def test_wait_for_allocation_does_not_block_event_loop(sdk: aio.AgonesSDK, sidecar: Sidecar) -> None:
    wait_task = asyncio.create_task(sdk.wait_for_allocation())
    await sdk.beta.set_counter_capacity("rooms", 501)
    await asyncio.gather(*(sdk.increment_counter("rooms", 1) for _ in range(500)))
    assert not wait_task.done()
    sidecar.allocate("final")
    server = await wait_task
    assert (server.object_meta.labels["match"], server.status.counters["rooms"].count) == ("final", 501)
    await sdk.ready_if_seen(server)
    with pytest.raises(dromos.InvalidArgumentError):
        await sdk.set_label("example.com/a", "v")


@with_client
async def test_cancelled_wait_loses_no_update(sdk: aio.AgonesSDK, sidecar: Sidecar) -> None:
    async with sdk.watch() as updates:
        await anext(updates)
        for round_id in map(str, range(20)):
            cancelled_task = asyncio.ensure_future(anext(updates))
            await asyncio.sleep(0)
            cancelled_task.cancel()
            await sdk.set_label("round", round_id)
            assert (await anext(updates)).object_meta.labels["agones.dev/sdk-round"] == round_id
    assert [server async for server in updates] == []


@with_client
async def test_watch_survives_restart_and_ends_on_close(sdk: aio.AgonesSDK, sidecar: Sidecar) -> None:
    await sdk.allocate()
    async for server in sdk.watch():
        if server.status.state == "Allocated":
            sidecar.restart()
        else:
            await sdk.close()
    with pytest.raises(dromos.NotConnectedError):
        await sdk.ready()


@pytest.mark.parametrize(
    ("blocking_class", "async_class"),
    [(dromos.AgonesSDK, aio.AgonesSDK), (alpha.Alpha, aio.alpha.Alpha), (beta.Beta, aio.beta.Beta)],
)
def test_async_and_blocking_clients_have_same_signatures(blocking_class: type, async_class: type) -> None:
    def get_signatures(client_class: type) -> dict[str, list[str]]:
        methods = inspect.getmembers(client_class, inspect.isfunction)
        return {
            name: list(inspect.signature(method).parameters)
            for name, method in methods
            if not name.startswith("_") and name != "watch_game_server"
        }

    assert get_signatures(async_class) == get_signatures(blocking_class)
