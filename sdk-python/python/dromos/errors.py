"""The exceptions of this package."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from dromos.status import StatusCode


class DromosError(Exception):
    """The base of every exception that this package defines."""


class NotConnectedError(DromosError, RuntimeError):
    """The client was used before `connect` or after `close`."""


class RpcError(DromosError):
    """A call failed. It has the `code()` and `details()` of `grpc.RpcError`."""

    def __init__(self, details: str, code: int = 2) -> None:
        super().__init__(details)
        self._code = code

    def code(self) -> StatusCode:
        """The gRPC status code."""
        from dromos.status import StatusCode

        return StatusCode(self._code)

    def details(self) -> str:
        """The error message."""
        return str(self)


class InvalidArgumentError(RpcError, ValueError):
    """A key, value or host is not valid. Nothing was changed."""


class TimedOutError(RpcError, TimeoutError):
    """No response arrived within the timeout. A write may still take effect."""


class UnavailableError(RpcError, ConnectionError):
    """The connection to the sidecar broke during the call, which may have taken effect.

    From `allocate`: the allocator was unreachable or overloaded, and nothing was allocated.
    """


class UnseenAllocationError(RpcError):
    """`ready_if_seen` found a newer allocation. The server stays Allocated."""


class NoneAvailableError(RpcError):
    """No server matches the allocation request."""

    def __init__(self, details: str, code: int = 8, reason: str | None = None) -> None:
        super().__init__(details, code)
        self.reason = reason
        """`NoSuchLabels`, `NoneReady` or `NoRoom`. Agones's allocator sends no reason."""


class AllocationInDoubtError(TimedOutError):
    """A server may have been allocated. The same request with `retry_key` finds it."""

    def __init__(self, details: str, code: int = 4, retry_key: str = "") -> None:
        super().__init__(details, code)
        self.retry_key = retry_key


class SetupError(DromosError, ValueError):
    """The allocator's endpoint or a certificate is invalid, or one side does not trust the other."""
