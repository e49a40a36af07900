"""A blocking watch of the GameServer."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from dromos._native import UpdateStream
    from dromos.messages import GameServer


class Watch:
    """Iterates over the stored GameServer, then each change to it.

    It survives a restart of the sidecar. It ends on `stop`, at the end of a `with` block, when the client is closed,
    or when the sidecar disconnects after the server was shut down.
    """

    def __init__(self, updates: UpdateStream) -> None:
        self._updates = updates

    def poll(self) -> GameServer | None:
        """Returns the next update if one has arrived. Never blocks, so it suits a frame loop."""
        return self._updates.take_update()

    def stop(self) -> None:
        """Stops the watch. Thread-safe and idempotent."""
        self._updates.stop()

    def __iter__(self) -> Watch:
        return self

    def __next__(self) -> GameServer:
        while (server := self._updates.take_update()) is None:
            if not self._updates.wait_for_update().wait():
                raise StopIteration
        return server

    def __enter__(self) -> Watch:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.stop()

    def _run_callback_loop(self, callback: Callable[[GameServer], object], retry_interval: float) -> None:
        while True:
            try:
                for server in self:
                    callback(server)
                return
            except Exception:
                import logging

                logging.getLogger("dromos").exception("The watch failed, and reopens in %s s", retry_interval)
            if not self._updates.reopen(retry_interval).wait():
                return
