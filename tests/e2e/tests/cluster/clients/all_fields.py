"""Allocates all four servers of the Fleet `harbor` with the Python clients, checking each field."""

import asyncio
import os
import sys
from dataclasses import replace
from pathlib import Path

import pytest

import dromos.aio.allocator
from dromos import InvalidArgumentError
from dromos.allocator import (
    Allocator,
    CounterAction,
    CounterSelector,
    Expression,
    ListAction,
    ListSelector,
    NoneAvailableError,
    Priority,
    Request,
    Selector,
    SetupError,
    Tls,
)

TIMEOUT_SECONDS = 100

endpoint, certificate_directory, _, namespace = sys.argv[1:]
# Covers each accepted type of PEM source: bytes, str and Path.
tls = Tls(
    Path(certificate_directory, "tls-ca.crt").read_bytes(),
    f"{certificate_directory}/tls.crt",
    Path(certificate_directory, "tls.key"),
)
allocator = Allocator(endpoint, tls, timeout=TIMEOUT_SECONDS)
ready_server_request = Request(namespace=namespace, selectors=[Selector(fleet="harbor")])

first_request = replace(
    ready_server_request,
    labels={"mode": "duel"},
    annotations={"motd": "ようこそ"},
    counters={"rooms": CounterAction("Increment", 2, capacity=8)},
    lists={"players": ListAction(add_values=["ada"], delete_values=["bot"], capacity=3)},
)
allocation = allocator.allocate(first_request, retry_key=namespace, wait=TIMEOUT_SECONDS)
assert (allocation.address, allocation.ports[0].name, allocation.ports[0].port, allocation.source) == (
    "192.0.2.1",
    "game",
    7777,
    "local",
)
assert (allocation.labels["mode"], allocation.annotations["motd"]) == ("duel", "ようこそ")
assert (allocation.counters["rooms"].count, allocation.counters["rooms"].capacity) == (2, 8)
assert (allocation.lists["players"].values, allocation.lists["players"].capacity) == (["ada"], 3)
assert allocator.allocate(first_request, retry_key=namespace).counters == allocation.counters

capacity_selector = Selector(
    state="Allocated",
    labels={"mode": "duel"},
    expressions=[Expression("mode", "NotIn", ["team"])],
    counters={"rooms": CounterSelector(min_count=2, max_count=3, min_available=5, max_available=6)},
    lists={"players": ListSelector(contains_value="ada", min_available=1, max_available=2)},
)
increment_request = Request(
    namespace=namespace,
    selectors=[capacity_selector],
    scheduling="Distributed",
    priorities=[Priority("Counter", "rooms", "Descending")],
    counters={"rooms": CounterAction("Increment", 2)},
)
assert allocator.allocate(increment_request).name == allocation.name
with pytest.raises(NoneAvailableError) as capacity_error:
    allocator.allocate(increment_request)
assert capacity_error.value.reason == "NoRoom"
with pytest.raises(InvalidArgumentError, match="labels"):
    allocator.allocate(replace(ready_server_request, labels={"mode": "no spaces"}))
with pytest.raises(SetupError, match="requires a client certificate"):
    Allocator(endpoint, Tls(tls.ca)).allocate(ready_server_request)

# If a forked child generated the same retry keys as its parent, both would get the same server.
child_pid = os.fork()
if child_pid == 0:
    allocator.allocate(ready_server_request, wait=TIMEOUT_SECONDS)
    sys.exit(0)
child_status = os.waitpid(child_pid, 0)[1]
assert child_status == 0


async def allocate_remaining_servers() -> None:
    with dromos.aio.allocator.Allocator(endpoint, tls, timeout=TIMEOUT_SECONDS) as client:
        servers = await asyncio.gather(*(client.allocate(ready_server_request, wait=TIMEOUT_SECONDS) for _ in range(2)))
    assert len({allocation.name, *(server.name for server in servers)}) == 3


asyncio.run(allocate_remaining_servers())
