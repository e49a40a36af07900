"""The blocking client, and the base class that it shares with the asyncio client."""

from __future__ import annotations

from dataclasses import dataclass, field
from os import PathLike
from typing import TYPE_CHECKING

from dromos import _native
from dromos.allocator.messages import Allocation, Request

if TYPE_CHECKING:
    from typing_extensions import Self


@dataclass(frozen=True)
class Tls:
    """The trusted certificates and the client's identity.

    Pass each as PEM bytes, or as a path, which is read again for each new connection.
    """

    ca: str | PathLike[str] | bytes
    """The CA certificates that verify the service: `tls-ca.crt` of the Secret `allocator-tls-ca`."""
    certificate: str | PathLike[str] | bytes | None = None
    """The client's certificate, unless the service has mutual TLS turned off."""
    key: str | PathLike[str] | bytes | None = field(default=None, repr=False)
    server_name: str | None = None
    """The name that the service's certificate must be valid for. Defaults to the endpoint's host."""


class BaseAllocator:
    def __init__(self, endpoint: str, tls: Tls | None, *, timeout: float = 30, retry: bool = True) -> None:
        """Validates the options and reads the certificates. The first call connects.

        Args:
            endpoint: `host` or `host:port`. The port defaults to 443.
            tls: None disables TLS, for a service that has TLS turned off.
            timeout: The timeout of a call in seconds, including its retries and in addition to its `wait`.
            retry: Whether to retry a failed attempt. Agones's allocator ignores retry keys, so there a retry can
                allocate a second server.
        """
        self._client = _native.Allocator(endpoint, tls, timeout, retry)

    def close(self) -> None:
        """Closes the connection once the calls in progress have ended. A later call reconnects."""
        self._client.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()


class Allocator(BaseAllocator):
    """The blocking client. Calls release the GIL, handle Ctrl-C, and work from any thread or a forked child."""

    def allocate(self, request: Request, *, retry_key: str | None = None, wait: float = 0) -> Allocation:
        """Selects a server and marks it Allocated.

        All attempts use one retry key, so a lost response does not allocate a second server.

        Args:
            retry_key: Requests with the same key return the same server. Defaults to a random key.
            wait: How long the allocator queues the request if no server is available, in seconds.

        Raises:
            NoneAvailableError: No server matches.
            InvalidArgumentError: The request is invalid.
            SetupError: One side does not trust the other.
            UnavailableError: No connection was established within the timeout. Nothing was allocated.
            AllocationInDoubtError: The request was sent, and its outcome was still unknown at the timeout.
        """
        return Allocation._from_response(self._client.allocate(request, retry_key, wait).wait())
