"""Allocates the one server of the Fleet `harbor` with the plugin that the Service `wasm` serves."""

import sys
from dataclasses import replace
from pathlib import Path

import pytest

from dromos import DromosError
from dromos.allocator import AllocationInDoubtError, Allocator, Request, ServiceReference, Tls, WasmPlugin

endpoint, certificate_directory, _, namespace = sys.argv[1:]
tls = Tls(
    Path(certificate_directory, "tls-ca.crt"),
    Path(certificate_directory, "tls.crt"),
    Path(certificate_directory, "tls.key"),
)
allocator = Allocator(endpoint, tls, timeout=60)
config = {"a": '"capacity":10,"count":'}
plugin = WasmPlugin(service=ServiceReference("wasm", "/plugin.wasm"), function="increment", config=config)

with pytest.raises(DromosError, match="hash mismatch") as hash_error:
    allocator.allocate(Request(namespace=namespace, wasm=replace(plugin, hash="00")))
assert not isinstance(hash_error.value, AllocationInDoubtError)
assert allocator.allocate(Request(namespace=namespace, wasm=plugin), wait=60).counters["rooms"].count == 1
