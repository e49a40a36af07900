"""A watch of the GameServer, for asyncio."""

from __future__ import annotations

from dromos._native import UpdateStream
from dromos.aio._bridge import await_call
from dromos.messages import GameServer


class Watch:
    """`dromos.Watch` for `async for` and `async with`. Cancelling a wait loses no update."""

    def __init__(self, updates: UpdateStream) -> None:
        self._updates = updates

    def stop(self) -> None:
        """Stops the watch. Thread-safe and idempotent."""
        self._updates.stop()

    def __aiter__(self) -> Watch:
        return self

    async def __anext__(self) -> GameServer:
        while (server := self._updates.take_update()) is None:
            if not await await_call(self._updates.wait_for_update()):
                raise StopAsyncIteration
        return server

    async def __aenter__(self) -> Watch:
        await await_call(self._updates.wait_for_update())
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        self.stop()
