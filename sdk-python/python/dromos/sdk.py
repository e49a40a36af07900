"""The blocking client."""

from __future__ import annotations

from dromos._base import BaseSDK
from dromos._counters_and_lists import CounterAndListCalls
from dromos._server_calls import ServerCalls
from dromos.alpha import Alpha
from dromos.beta import Beta
from dromos.watch import Watch

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from typing_extensions import Self

    from dromos.messages import GameServer


class AgonesSDK(BaseSDK, ServerCalls, CounterAndListCalls):
    """A game's client of its sidecar. Calls release the GIL, handle Ctrl-C, and may be made from any thread.

    A `with` block connects and closes it. Closing sends no Shutdown.
    """

    def connect(self, timeout: float | None = 30) -> None:
        """Waits until the sidecar can serve the GameServer, or raises `TimedOutError`."""
        self._connect(timeout).wait()

    def close(self) -> None:
        """Cancels calls in progress, watches and pings. Idempotent."""
        self._close().wait()

    def __enter__(self) -> Self:
        self.connect()
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()

    @property
    def alpha(self) -> Alpha:
        """Player tracking."""
        self._client.require_connection()
        return Alpha(self._calls)

    @property
    def beta(self) -> Beta:
        """The counter and list calls as a separate object. This client has them too."""
        self._client.require_connection()
        return Beta(self._calls)

    def watch(self) -> Watch:
        """Watches the GameServer. Returns once the watch is open, so it yields every later change."""
        updates = self._client.open_watch()
        updates.wait_for_update().wait()
        return Watch(updates)

    def watch_game_server(self, callback: Callable[[GameServer], object], retry_interval: float = 5.0) -> Watch:
        """Runs `callback` for each update on a daemon thread, until the returned watch is stopped.

        If `callback` raises, the exception is logged, and after `retry_interval` seconds the watch restarts from
        the current GameServer.
        """
        import threading

        watch = Watch(self._client.open_watch())
        thread = threading.Thread(
            target=watch._run_callback_loop, args=(callback, retry_interval), name="dromos-watch", daemon=True
        )
        thread.start()
        return watch
