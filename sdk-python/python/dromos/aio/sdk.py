"""The asyncio client."""

from __future__ import annotations

from typing import TYPE_CHECKING

from dromos._base import BaseSDK
from dromos.aio._bridge import await_call
from dromos.aio._counters_and_lists import CounterAndListCalls
from dromos.aio._server_calls import ServerCalls
from dromos.aio.alpha import Alpha
from dromos.aio.beta import Beta
from dromos.aio.watch import Watch

if TYPE_CHECKING:
    from typing_extensions import Self


class AgonesSDK(BaseSDK, ServerCalls, CounterAndListCalls):
    """`dromos.AgonesSDK` with coroutines for calls. `health` and `watch` need no `await`.

    An `async with` block connects and closes it. A write that is cancelled may still take effect.
    """

    _IS_ASYNC = True

    async def connect(self, timeout: float | None = 30) -> None:
        """Waits until the sidecar can serve the GameServer, or raises `TimedOutError`."""
        await await_call(self._connect(timeout))

    async def close(self) -> None:
        """Cancels calls in progress, watches and pings. Idempotent."""
        await await_call(self._close())

    async def __aenter__(self) -> Self:
        await self.connect()
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self.close()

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
        """Watches the GameServer, from when the result is entered or first iterated."""
        return Watch(self._client.open_watch())
