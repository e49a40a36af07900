"""Creates an image's root file system with this Python, its `dromos` package and the example game."""

import runpy
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import dromos

GAME_PATH = Path(__file__).parents[2] / "examples/python/game.py"
EXCLUDED_PATTERNS = ("test", "site-packages", "idlelib", "ensurepip", "lib2to3", "config-*", "__pycache__", "*.so")


def main(root: Path) -> None:
    library_directory = root / "usr/local" / sys.platlibdir / f"python{sysconfig.get_python_version()}"
    shutil.copytree(sysconfig.get_path("stdlib"), library_directory, ignore=shutil.ignore_patterns(*EXCLUDED_PATTERNS))
    shutil.copytree(Path(dromos.__file__).parent, library_directory / "dromos")
    copy_file(Path(sys.executable), root / "usr/local/bin/python3")
    copy_file(GAME_PATH, root / "game.py")

    # Only the extension modules that the game loads, since the others depend on large libraries.
    runpy.run_path(str(GAME_PATH))
    files = [Path(getattr(module, "__file__", None) or "") for module in list(sys.modules.values())]
    extensions = [file for file in files if file.suffix == ".so"]
    for extension in extensions:
        if extension.parent.name == "lib-dynload":
            copy_file(extension, library_directory / "lib-dynload" / extension.name)
    copy_shared_libraries([Path(sys.executable), *extensions], root)


def copy_shared_libraries(programs: list[Path], root: Path) -> None:
    ldd_output = subprocess.check_output(["ldd", *programs], text=True)
    library_paths = {Path(token) for token in ldd_output.split() if token.startswith("/") and not token.endswith(":")}
    # The loader always searches the directory of libc, but is itself found by its full path.
    libc_directory = next(path.parent for path in library_paths if path.name.startswith("libc.so"))
    for path in library_paths:
        directory = path.parent if path.name.startswith("ld-") else libc_directory
        copy_file(path, root / directory.relative_to("/") / path.name)


def copy_file(source: Path, destination: Path) -> None:
    destination.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, destination)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
