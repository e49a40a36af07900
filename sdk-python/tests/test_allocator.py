"""Tests the allocator client without an allocator service. The cluster suite covers the rest."""

import socket
from pathlib import Path

import pytest

from dromos import InvalidArgumentError, UnavailableError
from dromos.allocator import AllocationInDoubtError, Allocator, Request, Selector, SetupError, Tls
from harness import find_free_port


def test_constructor_error_names_invalid_option(tmp_path: Path) -> None:
    with pytest.raises(SetupError, match="endpoint must be a host or host:port"):
        Allocator("https://localhost", None)
    with pytest.raises(SetupError, match="ca: cannot read .*absent.crt"):
        Allocator("localhost", Tls(tmp_path / "absent.crt"))
    with pytest.raises(SetupError, match="ca: the given text contains no certificate"):
        Allocator("localhost", Tls(b"not PEM"))
    with pytest.raises(ValueError, match="both certificate and key"):
        Allocator("localhost", Tls("ca.crt", "tls.crt"))


def test_errors_and_repr_omit_private_key() -> None:
    key = "-----BEGIN PRIVATE KEY-----\nsecret"
    with pytest.raises(SetupError, match="expected a file path") as error:
        Allocator("localhost", Tls(key))
    assert "secret" not in str(error.value) + repr(Tls("ca.crt", "tls.crt", key.encode()))


def test_invalid_request_is_rejected_before_sending() -> None:
    with Allocator(f"127.0.0.1:{find_free_port()}", None) as allocator:
        with pytest.raises(InvalidArgumentError, match='state: "Reserved"'):
            allocator.allocate(Request(selectors=[Selector(state="Reserved")]))  # type: ignore[arg-type]
        with pytest.raises(InvalidArgumentError, match="retry_key"):
            allocator.allocate(Request(), retry_key="a\r\nb")


def test_error_type_distinguishes_unsent_request_from_unknown_outcome() -> None:
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        endpoint = f"127.0.0.1:{listener.getsockname()[1]}"
        with pytest.raises(UnavailableError, match="cannot reach the allocator"):
            Allocator(endpoint, None, retry=False).allocate(Request())

        listener.listen()
        with pytest.raises(AllocationInDoubtError) as timeout_error:
            Allocator(endpoint, None, timeout=0.2).allocate(Request(), retry_key="match-7")
        assert timeout_error.value.retry_key == "match-7"
