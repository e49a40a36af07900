"""Prints the seconds that each allocation takes. Arguments: endpoint, certificates, `blocking` or `asyncio`, count."""

import asyncio
import sys
import time

import dromos.aio.allocator
from dromos.allocator import Allocator, Request, Selector, Tls

_, endpoint, certificate_directory, style, call_count = sys.argv
tls = Tls(f"{certificate_directory}/tls-ca.crt", f"{certificate_directory}/tls.crt", f"{certificate_directory}/tls.key")
request = Request(selectors=[Selector(fleet="clients")])


async def main() -> None:
    blocking_allocator = Allocator(endpoint, tls)
    async_allocator = dromos.aio.allocator.Allocator(endpoint, tls)
    for _ in range(int(call_count)):
        started_at = time.perf_counter()
        if style == "blocking":
            blocking_allocator.allocate(request)
        else:
            await async_allocator.allocate(request)
        print(time.perf_counter() - started_at)


asyncio.run(main())
