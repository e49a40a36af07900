"""The game server SDK for Dromos and Agones.

`AgonesSDK` has the API of the `agones` package. `dromos.aio` has the same client for asyncio.
"""

from __future__ import annotations

from dromos._native import __version__
from dromos.errors import (
    DromosError,
    InvalidArgumentError,
    NotConnectedError,
    RpcError,
    TimedOutError,
    UnavailableError,
    UnseenAllocationError,
)
from dromos.messages import GameServer
from dromos.sdk import AgonesSDK
from dromos.watch import Watch

# Importing typing, enum or threading would each take longer than importing this whole package.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from dromos.status import StatusCode
else:

    def __getattr__(name: str) -> object:
        if name != "StatusCode":
            raise AttributeError(f"module 'dromos' has no attribute {name!r}")
        from dromos.status import StatusCode

        return StatusCode


__all__ = [
    "AgonesSDK",
    "DromosError",
    "GameServer",
    "InvalidArgumentError",
    "NotConnectedError",
    "RpcError",
    "StatusCode",
    "TimedOutError",
    "UnavailableError",
    "UnseenAllocationError",
    "Watch",
    "__version__",
]
