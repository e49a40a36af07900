"""Delivers the result of a native call from the background thread to the asyncio event loop."""

from __future__ import annotations

import asyncio
import atexit
from typing import TypeVar

from dromos._native import Call, stop_callbacks

_T = TypeVar("_T")

_is_exiting = False


@atexit.register
def _disable_callbacks() -> None:
    global _is_exiting
    _is_exiting = True
    stop_callbacks()


async def await_call(call: Call[_T]) -> _T:
    """Runs `call` on the background thread. Cancelling the coroutine cancels `call`."""
    if _is_exiting:
        # Callbacks are disabled, so block instead. Later exit handlers can then still make calls.
        return call.wait()
    loop = asyncio.get_running_loop()
    future: asyncio.Future[_T] = loop.create_future()

    def resolve_future(result: _T, error: BaseException | None) -> None:
        if future.cancelled():
            return
        if error is None:
            future.set_result(result)
        else:
            future.set_exception(error)

    handle = call.start(lambda result, error: loop.call_soon_threadsafe(resolve_future, result, error))
    try:
        return await future
    finally:
        handle.cancel()
