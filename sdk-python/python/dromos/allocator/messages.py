"""The request and response classes of the allocator client."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from dromos.messages import GameServer

_Status = GameServer.Status


@dataclass(frozen=True, kw_only=True)
class CounterSelector:
    """Bounds on a counter. They are inclusive, and a maximum of 0 is unlimited."""

    min_count: int = 0
    max_count: int = 0
    min_available: int = 0
    max_available: int = 0


@dataclass(frozen=True, kw_only=True)
class ListSelector:
    """Bounds on a list's available capacity, and a value that it must contain."""

    contains_value: str = ""
    min_available: int = 0
    max_available: int = 0


@dataclass(frozen=True)
class Expression:
    """A condition on one label."""

    key: str
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"]
    values: Sequence[str] = ()


@dataclass(frozen=True, kw_only=True)
class Selector:
    """Matches the servers that satisfy all of these conditions."""

    fleet: str | None = None
    labels: dict[str, str] = field(default_factory=dict)
    expressions: Sequence[Expression] = ()
    state: Literal["Ready", "Allocated"] = "Ready"
    counters: dict[str, CounterSelector] = field(default_factory=dict)
    lists: dict[str, ListSelector] = field(default_factory=dict)


@dataclass(frozen=True)
class Priority:
    """Orders candidates by the available capacity of a counter or a list."""

    type: Literal["Counter", "List"]
    key: str
    order: Literal["Ascending", "Descending"] = "Ascending"


@dataclass(frozen=True)
class CounterAction:
    """A change to a counter of the chosen server."""

    action: Literal["Increment", "Decrement"] | None = None
    amount: int | None = None
    capacity: int | None = None


@dataclass(frozen=True, kw_only=True)
class ListAction:
    """A change to a list of the chosen server."""

    add_values: Sequence[str] = ()
    delete_values: Sequence[str] = ()
    capacity: int | None = None


@dataclass(frozen=True)
class ServiceReference:
    """A file that a Service serves, in the cluster that allocates."""

    name: str
    path: str = ""
    port: int = 8000
    namespace: str | None = None
    """By default, the request's."""


@dataclass(frozen=True, kw_only=True)
class WasmPlugin:
    """A plugin that edits the chosen server. Set either `service` or `url`."""

    service: ServiceReference | None = None
    url: str | None = None
    ca_bundle: bytes = b""
    """The PEM certificates to trust. With them, `service` is called over https."""
    function: str = "allocate"
    config: dict[str, str] = field(default_factory=dict)
    hash: str = ""
    """The module's SHA-256, in hex. Any other module is rejected."""


@dataclass(frozen=True, kw_only=True)
class Request:
    """Selects the server to allocate, and the changes to apply to it."""

    namespace: str = "default"
    selectors: Sequence[Selector] = ()
    """The first selector that matches a server is used. If empty, any Ready server matches."""
    scheduling: Literal["Packed", "Distributed"] = "Packed"
    priorities: Sequence[Priority] = ()
    labels: dict[str, str] = field(default_factory=dict)
    annotations: dict[str, str] = field(default_factory=dict)
    counters: dict[str, CounterAction] = field(default_factory=dict)
    lists: dict[str, ListAction] = field(default_factory=dict)
    multi_cluster: bool = False
    policy_labels: dict[str, str] = field(default_factory=dict)
    """Narrows the GameServerAllocationPolicies that `multi_cluster` follows."""
    wasm: WasmPlugin | None = None


@dataclass(frozen=True, kw_only=True)
class Allocation:
    """The server that was allocated, with the request's changes."""

    name: str
    address: str
    ports: list[_Status.Port]
    addresses: list[_Status.Address]
    node_name: str
    source: str
    """`local`, or the endpoint of the cluster that served the request."""
    labels: dict[str, str]
    annotations: dict[str, str]
    counters: dict[str, _Status.CounterStatus]
    lists: dict[str, _Status.ListStatus]

    @classmethod
    def _from_response(cls, response: dict[str, Any]) -> Allocation:
        """Converts the dict that `_native.Allocator.allocate` returns."""
        ports = [_Status.Port(name=name, port=port) for name, port in response.pop("ports")]
        addresses = [
            _Status.Address(type=address_type, address=address) for address_type, address in response.pop("addresses")
        ]
        counters = {
            key: _Status.CounterStatus(count=count, capacity=capacity)
            for key, (count, capacity) in response.pop("counters").items()
        }
        lists = {
            key: _Status.ListStatus(values=values, capacity=capacity)
            for key, (values, capacity) in response.pop("lists").items()
        }
        return cls(ports=ports, addresses=addresses, counters=counters, lists=lists, **response)
