"""The GameServer as the SDK returns it, with the field names of the protobuf message."""

from __future__ import annotations

from types import SimpleNamespace

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence

    from typing_extensions import dataclass_transform

    @dataclass_transform(kw_only_default=True)
    class _Fields: ...

else:
    _Fields = SimpleNamespace


class _Message(_Fields):
    """Constructed from keyword arguments. A field that is not set reads as its default, never as None."""

    def HasField(self, field_name: str) -> bool:  # noqa: N802 (protobuf's name)
        """Whether a sub-message, such as `players`, is set."""
        if not hasattr(self, field_name):
            raise ValueError(f"{type(self).__name__} has no field {field_name!r}")
        return field_name in vars(self)


# As in protobuf's maps, a missing key reads as an empty value.
class _Strings(dict[str, str]):
    def __missing__(self, key: str) -> str:
        return ""


class _Counters(dict[str, "GameServer.Status.CounterStatus"]):
    def __missing__(self, key: str) -> GameServer.Status.CounterStatus:
        return GameServer.Status.CounterStatus()


class _Lists(dict[str, "GameServer.Status.ListStatus"]):
    def __missing__(self, key: str) -> GameServer.Status.ListStatus:
        return GameServer.Status.ListStatus()


class GameServer(_Message):
    """A copy of the GameServer resource. Changing it changes nothing in the cluster."""

    class ObjectMeta(_Message):
        """Kubernetes metadata. Timestamps are Unix seconds; `deletion_timestamp` is 0 until deletion."""

        name: str = ""
        namespace: str = ""
        uid: str = ""
        resource_version: str = ""
        generation: int = 0
        creation_timestamp: int = 0
        deletion_timestamp: int = 0
        annotations: Mapping[str, str] = _Strings()
        labels: Mapping[str, str] = _Strings()

    class Spec(_Message):
        """The desired configuration."""

        class Health(_Message):
            """The health check settings."""

            disabled: bool = False
            period_seconds: int = 0
            failure_threshold: int = 0
            initial_delay_seconds: int = 0

        health: Health = Health()

    class Status(_Message):
        """The observed state."""

        class Address(_Message):
            """One address of the node or the Pod."""

            type: str = ""
            address: str = ""

        class Port(_Message):
            """A port that players connect to."""

            name: str = ""
            port: int = 0

        class PlayerStatus(_Message):
            """Tracked players."""

            count: int = 0
            capacity: int = 0
            ids: Sequence[str] = ()

        class CounterStatus(_Message):
            """One counter."""

            count: int = 0
            capacity: int = 0

        class ListStatus(_Message):
            """One list."""

            capacity: int = 0
            values: Sequence[str] = ()

        state: str = ""
        address: str = ""
        addresses: Sequence[Address] = ()
        ports: Sequence[Port] = ()
        players: PlayerStatus = PlayerStatus()
        counters: Mapping[str, CounterStatus] = _Counters()
        lists: Mapping[str, ListStatus] = _Lists()

    object_meta: ObjectMeta = ObjectMeta()
    spec: Spec = Spec()
    status: Status = Status()
