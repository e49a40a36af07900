"""Fixtures for a sidecar and a connected client."""

from collections.abc import Iterator

import pytest

from dromos import AgonesSDK
from harness import TIMEOUT_SECONDS, Sidecar


@pytest.fixture
def sidecar() -> Iterator[Sidecar]:
    with Sidecar() as process:
        yield process


@pytest.fixture
def sdk(sidecar: Sidecar) -> Iterator[AgonesSDK]:
    with AgonesSDK(port=sidecar.port, call_timeout=TIMEOUT_SECONDS) as client:
        yield client
