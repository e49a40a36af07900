"""Tests that the files that `generate_calls.py` writes are up to date."""

import subprocess
import sys

from harness import REPOSITORY_ROOT


def test_generated_calls_are_up_to_date() -> None:
    subprocess.run([sys.executable, REPOSITORY_ROOT / "sdk-python/generate_calls.py", "--check"], check=True)
