"""Tests Agones's conformance clients on Dromos's sidecar, and Dromos's SDKs on Agones's sidecar.

See docs/testing.md.
"""

import os
import sys
from pathlib import Path

from game_runner import CALLS_WITHOUT_PLAYERS, GAMES_DIRECTORY, build_rust_game, install_node_sdk, run_game, run_pip
from harness import REPOSITORY_ROOT, SDK_SERVER

AGONES_SOURCE = Path(os.environ["AGONES_SOURCE"])
AGONES_BIN = Path(os.environ["AGONES_BIN"])
DROMOS_DEPENDENCY = f'{{ package = "dromos-sdk", path = "{REPOSITORY_ROOT / "sdk-rust"}" }}'


def test_agones_python_client_works_with_dromos_sidecar(tmp_path: Path) -> None:
    run_pip(
        "install",
        "--target=.",
        "--requirement",
        REPOSITORY_ROOT / "tests/bench/python/requirements.txt",
        directory=tmp_path,
    )
    run_game(
        [sys.executable, "-B", AGONES_SOURCE / "test/sdk/python/testSDKClient.py"],
        CALLS_WITHOUT_PLAYERS,
        PYTHONPATH=str(tmp_path),
    )


def test_agones_python_client_works_with_dromos_package(tmp_path: Path) -> None:
    source = (AGONES_SOURCE / "test/sdk/python/testSDKClient.py").read_text()
    (tmp_path / "client.py").write_text(source.replace("from agones import", "from dromos import"))
    run_game([sys.executable, tmp_path / "client.py"], CALLS_WITHOUT_PLAYERS)


def test_agones_node_client_works_with_dromos_sidecar(tmp_path: Path) -> None:
    run_game(
        ["node", AGONES_SOURCE / "test/sdk/nodejs/testSDKClient.js"],
        CALLS_WITHOUT_PLAYERS,
        NODE_PATH=install_node_sdk(tmp_path),
    )


def test_dromos_python_package_works_with_agones_sidecar() -> None:
    run_game(
        [sys.executable, GAMES_DIRECTORY / "every_call.py", "dromos"], CALLS_WITHOUT_PLAYERS, AGONES_BIN / "sdk-server"
    )


def test_dromos_crate_works_with_agones_sidecar(tmp_path: Path) -> None:
    game = build_rust_game("game-from-path", tmp_path, DROMOS_DEPENDENCY, REPOSITORY_ROOT / "Cargo.lock")
    run_game([game], CALLS_WITHOUT_PLAYERS, AGONES_BIN / "sdk-server")


def test_agones_rust_client_works_with_dromos_crate(tmp_path: Path) -> None:
    source = AGONES_SOURCE / "test/sdk/rust/src/main.rs"
    client = build_rust_game(
        "conformance-with-dromos", tmp_path, DROMOS_DEPENDENCY, REPOSITORY_ROOT / "Cargo.lock", source=source
    )
    for sidecar in (SDK_SERVER, AGONES_BIN / "sdk-server"):
        for use_beta in ("false", "true"):
            run_game([client], CALLS_WITHOUT_PLAYERS, sidecar, RUN_ASYNC="true", RUST_SDK_BETA=use_beta)
