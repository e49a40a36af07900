"""The allocator service's client for asyncio. Requests and exceptions are those of `dromos.allocator`."""

from dromos.aio._bridge import await_call
from dromos.allocator.client import BaseAllocator
from dromos.allocator.messages import Allocation, Request


class Allocator(BaseAllocator):
    """`dromos.allocator.Allocator` with a coroutine for its call."""

    async def allocate(self, request: Request, *, retry_key: str | None = None, wait: float = 0) -> Allocation:
        """Selects a server and marks it Allocated. Cancelling abandons the request, unless its write is in flight."""
        return Allocation._from_response(await await_call(self._client.allocate(request, retry_key, wait)))
