"""Tests the packaged Dromos SDKs. Each builds without protobuf tools, and runs a game outside the checkout."""

import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from game_runner import (
    ALL_CALLS,
    GAMES_DIRECTORY,
    NO_PROTOC_ENVIRONMENT,
    build_rust_game,
    run_command,
    run_game,
    run_pip,
)
from harness import REPOSITORY_ROOT

DEV_PROFILE_OPTION = "--config-settings=build-args=--profile dev"


@pytest.fixture(scope="module")
def repository(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """A git repository of the checkout as it is now, committed or not."""
    directory = tmp_path_factory.mktemp("repository")
    list_files_command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    for name in subprocess.check_output(list_files_command, cwd=REPOSITORY_ROOT, text=True).split("\0"):
        if (REPOSITORY_ROOT / name).is_file():
            (directory / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(REPOSITORY_ROOT / name, directory / name)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgSign=false"]
    for git_args in (["init", "--quiet"], ["add", "."], ["commit", "--quiet", "--message=Snapshot"]):
        run_command(*git, *git_args, directory=directory)
    return directory


def test_python_package_installs_from_wheel(repository: Path, tmp_path: Path) -> None:
    run_pip("wheel", DEV_PROFILE_OPTION, "--wheel-dir=wheels", repository / "sdk-python", directory=tmp_path)
    [wheel] = (tmp_path / "wheels").iterdir()
    assert "-abi3-" in wheel.name
    run_game_with_python_package(tmp_path, "--no-index", wheel)


def test_python_package_installs_from_git(repository: Path, tmp_path: Path) -> None:
    run_game_with_python_package(tmp_path, DEV_PROFILE_OPTION, f"git+{repository.as_uri()}#subdirectory=sdk-python")


def test_crate_builds_from_cargo_package(repository: Path, tmp_path: Path) -> None:
    archives = tmp_path / "archives"
    packages = ["--package=dromos-proto", "--package=dromos-sdk"]
    run_command("cargo", "package", "--no-verify", *packages, f"--target-dir={archives}", directory=repository)
    for archive in archives.glob("package/*.crate"):
        with tarfile.open(archive) as contents:
            contents.extractall(tmp_path, filter="data")
    [sdk] = tmp_path.glob("dromos-sdk-*")
    [proto] = tmp_path.glob("dromos-proto-*")
    patch = f'[patch.crates-io]\ndromos-proto = {{ path = "{proto.name}" }}'
    run_game_with_crate("game-from-package", tmp_path, f'{{ package = "dromos-sdk", path = "{sdk.name}" }}\n{patch}')


def test_crate_builds_from_git(repository: Path, tmp_path: Path) -> None:
    run_game_with_crate("game-from-git", tmp_path, f'{{ package = "dromos-sdk", git = "{repository.as_uri()}" }}')


def run_game_with_crate(name: str, directory: Path, dependency: str) -> None:
    lock_file = REPOSITORY_ROOT / "Cargo.lock"
    game = build_rust_game(name, directory, dependency, lock_file, PROTOC=NO_PROTOC_ENVIRONMENT["PROTOC"])
    run_game([game], ALL_CALLS)


def run_game_with_python_package(directory: Path, *source: str | Path) -> None:
    """The game's interpreter can import only the standard library and this package."""
    run_pip("install", "--target=packages", *source, directory=directory)
    assert (directory / "packages/dromos/py.typed").exists()
    game = shutil.copy(GAMES_DIRECTORY / "every_call.py", directory)
    run_game([sys.executable, "-S", game, "dromos"], ALL_CALLS, PYTHONPATH=str(directory / "packages"))
