"""Measures one SDK package against a running sidecar. Arguments: the package's name, and seconds for each call."""

# Nothing else is imported until the package is, or its cost would hide part of the package's.
import sys
import time


def read_resident_bytes() -> int:
    with open("/proc/self/status") as status:
        return next(int(line.split()[1]) * 1024 for line in status if line.startswith("VmRSS"))


baseline_bytes = read_resident_bytes()
started_at = time.perf_counter()
sdk = __import__(sys.argv[1]).AgonesSDK()
print(f"time\tImport of the Python package\t{time.perf_counter() - started_at}")
print(f"bytes\tMemory added by the import\t{read_resident_bytes() - baseline_bytes}")
sdk.connect()
print(f"time\tImport and connect\t{time.perf_counter() - started_at}")

sdk.health()
sdk.watch_game_server(lambda server: None)
sdk.ready()
for _ in range(100):
    sdk.get_game_server()
time.sleep(0.5)
print(f"bytes\tMemory added in a Python game, with pings and a watch\t{read_resident_bytes() - baseline_bytes}")

# The official package cannot stop a watch, so the writes below change nothing that would trigger its callback.
CALLS = {
    "get_game_server": sdk.get_game_server,
    "set_label": lambda: sdk.set_label("map", "harbor"),
    "get_counter_count": lambda: sdk.beta.get_counter_count("rooms"),
    "set_counter_count": lambda: sdk.beta.set_counter_count("rooms", 1),
    "get_list_values": lambda: sdk.beta.get_list_values("players"),
}
for name, call in CALLS.items():
    call_count = 0
    started_at = time.perf_counter()
    while time.perf_counter() - started_at < float(sys.argv[2]):
        call()
        call_count += 1
    print(f"rate\t`{name}` from Python\t{call_count / (time.perf_counter() - started_at)}")
