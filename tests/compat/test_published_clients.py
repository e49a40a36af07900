"""Tests Agones's published SDKs on Dromos's sidecar: the latest, and the last with player tracking (1.61)."""

from pathlib import Path

import pytest

from game_runner import ALL_CALLS, CALLS_WITHOUT_PLAYERS, GAMES_DIRECTORY, build_rust_game, install_node_sdk, run_game


@pytest.fixture(scope="module")
def node_path(tmp_path_factory: pytest.TempPathFactory) -> str:
    return install_node_sdk(tmp_path_factory.mktemp("node"))


def test_agones_crate_works_with_dromos_sidecar(tmp_path: Path) -> None:
    """1.61 is also the latest release on crates.io."""
    run_game([build_rust_game("game-with-agones", tmp_path, '"=1.61.0"', GAMES_DIRECTORY / "agones.lock")], ALL_CALLS)


def test_agones_node_package_works_with_dromos_sidecar(node_path: str) -> None:
    run_game(
        ["node", GAMES_DIRECTORY / "game.js", "@google-cloud/agones-sdk"], CALLS_WITHOUT_PLAYERS, NODE_PATH=node_path
    )


def test_agones_node_package_tracks_players_with_dromos_sidecar(node_path: str) -> None:
    run_game(["node", GAMES_DIRECTORY / "game.js", "agones-sdk-with-players"], ALL_CALLS, NODE_PATH=node_path)
