"""The base class of the blocking and the asyncio client."""

from __future__ import annotations

import atexit
import os

from dromos._native import Calls, Client, ConvertingCalls

TYPE_CHECKING = False
if TYPE_CHECKING:
    from dromos._native import Call

_DEFAULT_PORT = 9357


class BaseSDK:
    _IS_ASYNC = False

    def __init__(self, host: str | None = None, port: int | None = None, *, call_timeout: float | None = 30) -> None:
        """Creates a client without connecting it.

        Args:
            host: Defaults to `AGONES_SDK_GRPC_HOST`, then `localhost`.
            port: Defaults to `AGONES_SDK_GRPC_PORT`, then 9357.
            call_timeout: The timeout of each call in seconds, which includes waiting for a restarting sidecar.
        """
        host = host or os.environ.get("AGONES_SDK_GRPC_HOST") or "localhost"
        if port:
            port = _parse_port("port", port)
        else:
            port = _parse_port("AGONES_SDK_GRPC_PORT", os.environ.get("AGONES_SDK_GRPC_PORT") or _DEFAULT_PORT)
        self._client = Client(host, port, call_timeout, self._IS_ASYNC)
        self._calls = Calls(self._client)
        self._converting_calls = ConvertingCalls(self._client)

    def health(self) -> None:
        """Queues one ping and returns immediately. Does nothing while the client is not connected.

        Call it from the game's own loop, so that the health check detects a hang.
        """
        self._client.send_health_ping()

    def _connect(self, timeout: float | None) -> Call[object]:
        call = self._client.connect(timeout)
        atexit.unregister(self._client.close_streams)
        atexit.register(self._client.close_streams)
        return call

    def _close(self) -> Call[object]:
        atexit.unregister(self._client.close_streams)
        return self._client.close()


def _parse_port(source_name: str, value: int | str) -> int:
    digits = str(value).strip()
    if not (digits.isdecimal() and 0 < int(digits) < 65536):
        raise ValueError(f"{source_name} must be a number from 1 to 65535, not {value!r}")
    return int(digits)
