"""The calls on the server's state and metadata."""

from __future__ import annotations

from dromos._native import Calls, ConvertingCalls

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

    from dromos.messages import GameServer


class ServerCalls:
    _calls: Calls
    _converting_calls: ConvertingCalls

    def ready(self) -> None:
        """Marks the server Ready, so that it can be allocated."""
        self._calls.ready().wait()

    def allocate(self) -> None:
        """Marks the server Allocated, for a game that finds its own players."""
        self._calls.allocate().wait()

    def shutdown(self) -> None:
        """Marks the server Shutdown, so that it is deleted. This state is terminal."""
        self._calls.shutdown().wait()

    def reserve(self, seconds: int) -> None:
        """Excludes the server from allocation and scale-down, then makes it Ready. 0 means no expiry."""
        self._converting_calls.reserve(seconds).wait()

    def set_label(self, key: str, value: str) -> None:
        """Sets the label `agones.dev/sdk-<key>`. Returns before it is stored: see `flush`."""
        self._calls.set_label(key, value).wait()

    def set_annotation(self, key: str, value: str) -> None:
        """Sets the annotation `agones.dev/sdk-<key>`. Returns before it is stored: see `flush`."""
        self._calls.set_annotation(key, value).wait()

    def get_game_server(self) -> GameServer:
        """Returns the stored GameServer, without pending writes."""
        return self._converting_calls.get_game_server().wait()

    # The calls below are Dromos's own. Agones's sidecar responds to them with UNIMPLEMENTED.

    def flush(self) -> None:
        """Returns once every earlier write is stored.

        Raises:
            RpcError: FAILED_PRECONDITION names writes that were dropped, and why. DATA_LOSS means that a sidecar
                with no journal restarted, so writes since the last flush may be missing.
        """
        self._calls.flush().wait()

    def update_metadata(
        self, *, labels: Mapping[str, str | None] | None = None, annotations: Mapping[str, str | None] | None = None
    ) -> None:
        """Changes labels and annotations in one atomic write. A value of None removes its key."""
        self._converting_calls.update_metadata(dict(labels or {}), dict(annotations or {})).wait()

    def remove_label(self, key: str) -> None:
        """Removes the label `agones.dev/sdk-<key>`, if present."""
        self._calls.remove_label(key).wait()

    def remove_annotation(self, key: str) -> None:
        """Removes the annotation `agones.dev/sdk-<key>`, if present."""
        self._calls.remove_annotation(key).wait()

    def wait_for_allocation(self, *, after: GameServer | None = None, timeout: float | None = None) -> GameServer:
        """Waits until the server is Allocated, and returns it with the allocation's changes.

        Args:
            after: Wait for an allocation that this earlier copy of the server does not show.
            timeout: Seconds until `TimedOutError`, so that the game can ping between attempts.

        Raises:
            RpcError: FAILED_PRECONDITION if the server terminates first.
        """
        annotations = dict(after.object_meta.annotations) if after else {}
        return self._converting_calls.wait_for_allocation(annotations, timeout).wait()

    def ready_if_seen(self, seen: GameServer) -> None:
        """Makes the server Ready again, unless it has an allocation that `seen` does not show.

        Raises:
            UnseenAllocationError: There is such an allocation. The server stays Allocated.
        """
        self._converting_calls.ready_if_seen(dict(seen.object_meta.annotations)).wait()
