"""Runs the real sidecar in local mode, and games in separate interpreters."""

from __future__ import annotations

import json
import os
import queue
import socket
import subprocess
import sys
import textwrap
import threading
import time
import urllib.request
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

REPOSITORY_ROOT = Path(__file__).parents[2]
SDK_SERVER = Path(os.environ.get("SDK_SERVER", REPOSITORY_ROOT / "target/debug/sdk-server"))
STRICT_HEALTH_ARGS = ("--file", str(REPOSITORY_ROOT / "sdk-rust/tests/sidecar/strict-health.yaml"))
TIMEOUT_SECONDS = 60
POLL_INTERVAL_SECONDS = 0.05

_Process = TypeVar("_Process", bound="Process")


class Process:
    """A child process whose output is captured. It is killed at the end of a `with` block."""

    def __init__(self, command: Sequence[str | Path], **extra_environment: str) -> None:
        environment = os.environ | extra_environment
        self.popen = subprocess.Popen(
            command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )
        self._lines: queue.Queue[str | None] = queue.Queue()
        self._output = ""
        self._reader_thread = threading.Thread(target=self._read_output, daemon=True)
        self._reader_thread.start()

    def _read_output(self) -> None:
        assert self.popen.stdout
        with self.popen.stdout as lines:
            for line in lines:
                self._output += line
                self._lines.put(line)
        self._lines.put(None)

    def wait_for_line(self, substring: str, on_poll: Callable[[], object] = lambda: None) -> str:
        """Returns the next line of output that contains `substring`. Calls `on_poll` before each poll."""
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while time.monotonic() < deadline:
            on_poll()
            try:
                line = self._lines.get(timeout=POLL_INTERVAL_SECONDS)
            except queue.Empty:
                continue
            if line is None:
                break
            if substring in line:
                return line.strip()
        raise AssertionError(f"the process did not print {substring!r}:\n{self._output}")

    def wait_for_exit(self, expected_code: int = 0) -> str:
        """Asserts that the process exits with `expected_code`, and returns all of its output."""
        self._reader_thread.join(TIMEOUT_SECONDS)
        assert not self._reader_thread.is_alive(), f"the process did not exit:\n{self._output}"
        assert self.popen.wait(TIMEOUT_SECONDS) == expected_code, self._output
        return self._output

    def kill(self) -> None:
        self.popen.kill()
        self.popen.wait()

    def __enter__(self: _Process) -> _Process:
        return self

    def __exit__(self, *exception: object) -> None:
        self.kill()


class Sidecar(Process):
    """The sidecar in local mode. `port` is its gRPC port."""

    def __init__(self, *extra_args: str, port: int = 0) -> None:
        self._start(extra_args, port)

    def _start(self, extra_args: Sequence[str], port: int) -> None:
        super().__init__(
            [SDK_SERVER, "--local", "--address=127.0.0.1", "--http-port=0", f"--grpc-port={port}", *extra_args]
        )
        fields = self.wait_for_line("DROMOS_LISTENING ").split()[1:]
        addresses = dict(field.split("=") for field in fields)
        self.port = int(addresses["grpc"].rpartition(":")[2])
        self.http_address = addresses["http"]

    def restart(self, *extra_args: str) -> None:
        self.kill()
        self._reader_thread.join()
        self._start(extra_args, self.port)

    def call_rest_api(self, path: str, body: object = None) -> Any:
        """Sends a POST with `body` as JSON, or a GET if `body` is None. Ignores proxy variables."""
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        data = None if body is None else json.dumps(body).encode()
        with opener.open(f"http://{self.http_address}{path}", data) as response:
            return json.load(response)

    def allocate(self, match_name: str) -> None:
        """Allocates the server as a matchmaker would, and sets the label `match` to `match_name`."""
        self.call_rest_api("/dromos/v1/local/allocate", {"metadata": {"labels": {"match": match_name}}})

    def start_game(self, source: str) -> Process:
        """Runs `source` in a new interpreter, in which the global `sdk` is a connected client."""
        preamble = "import os, sys, time, dromos\nsdk = dromos.AgonesSDK()\nsdk.connect()\n"
        command = [sys.executable, "-u", "-W", "ignore::DeprecationWarning", "-c", preamble + textwrap.dedent(source)]
        return Process(command, AGONES_SDK_GRPC_PORT=str(self.port))


def find_free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])
