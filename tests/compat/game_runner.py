"""Builds games outside the checkout, and runs them against a sidecar that checks their calls."""

import os
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from harness import REPOSITORY_ROOT, SDK_SERVER, TIMEOUT_SECONDS, Process, find_free_port

GAMES_DIRECTORY = Path(__file__).parent / "games"
# Every build shares the checkout's target directory, and so reuses its compiled dependencies.
TARGET_DIRECTORY = REPOSITORY_ROOT / os.environ.get("CARGO_TARGET_DIR", "target")
NO_PROTOC_ENVIRONMENT = {"PROTOC": "/no/such/protoc"}

BASIC_CALLS = "ready,allocate,setlabel,setannotation,gameserver,health,shutdown,watch,reserve"
PLAYER_CALLS = (
    "getplayercapacity,setplayercapacity,playerconnect,playerdisconnect,getplayercount,isplayerconnected,"
    "getconnectedplayers"
)
COUNTER_AND_LIST_CALLS = (
    "getcounter,updatecounter,setcountcounter,setcapacitycounter,getlist,updatelist,addlistvalue,removelistvalue"
)
ALL_CALLS = (BASIC_CALLS, PLAYER_CALLS, COUNTER_AND_LIST_CALLS)
CALLS_WITHOUT_PLAYERS = (BASIC_CALLS, COUNTER_AND_LIST_CALLS)


def run_command(*command: str | Path, directory: Path, **extra_environment: str) -> None:
    environment = os.environ | {"CARGO_TARGET_DIR": str(TARGET_DIRECTORY)} | extra_environment
    subprocess.run(command, cwd=directory, env=environment, check=True, stdin=subprocess.DEVNULL)


def run_pip(*arguments: str | Path, directory: Path) -> None:
    run_command(sys.executable, "-m", "pip", *arguments, directory=directory, **NO_PROTOC_ENVIRONMENT)


def run_game(
    game: Sequence[str | Path], expected_calls: Sequence[str], sidecar: Path = SDK_SERVER, **extra_environment: str
) -> None:
    """Asserts that `game` exits with 0 and that the sidecar received exactly `expected_calls`."""
    port = find_free_port()
    # Agones 1.63's sidecar exits if PlayerTracking is named, whatever its value.
    feature_gates = (
        "CountsAndLists=true&PlayerTracking=true" if PLAYER_CALLS in expected_calls else "CountsAndLists=true"
    )
    flags = ["--address=127.0.0.1", f"--grpc-port={port}", "--http-port=0", f"--test={','.join(expected_calls)}"]
    with Process([sidecar, *flags], FEATURE_GATES=feature_gates) as sidecar_process:
        wait_until_listening(port)
        with Process(
            game, AGONES_SDK_GRPC_PORT=str(port), FEATURE_GATES=feature_gates, **extra_environment
        ) as game_process:
            game_process.wait_for_exit()
        sidecar_process.popen.terminate()
        sidecar_process.wait_for_exit()


def wait_until_listening(port: int) -> None:
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while True:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        assert time.monotonic() < deadline, f"the sidecar did not listen on port {port}"
        time.sleep(0.02)


def build_rust_game(
    name: str,
    directory: Path,
    dependency: str,
    lock_file: Path,
    *,
    source: Path = GAMES_DIRECTORY / "game.rs",
    **extra_environment: str,
) -> Path:
    """Builds `source` with `agones = <dependency>`, at the versions in `lock_file`."""
    manifest = f"""
        [package]
        name = "{name}"
        edition = "2021"

        [[bin]]
        name = "{name}"
        path = "game.rs"

        [profile.dev]
        debug = false

        [dependencies]
        tokio = {{ version = "1", features = ["macros", "rt"] }}
        agones = {dependency}
    """
    (directory / "Cargo.toml").write_text(manifest)
    shutil.copy(source, directory / "game.rs")
    shutil.copy(lock_file, directory / "Cargo.lock")
    run_command("cargo", "build", directory=directory, **extra_environment)
    return TARGET_DIRECTORY / "debug" / name


def install_node_sdk(directory: Path) -> str:
    """Installs Agones's Node.js SDK in `directory`, and returns the NODE_PATH that contains it."""
    for name in ("package.json", "package-lock.json"):
        shutil.copy(GAMES_DIRECTORY / name, directory)
    run_command("npm", "ci", "--ignore-scripts", directory=directory)
    return str(directory / "node_modules")
