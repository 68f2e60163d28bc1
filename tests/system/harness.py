"""Runs the built commands in a folder of their own."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

PROJECT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("POLICYC_BUILD", PROJECT / "build")).resolve()


def shared(name):
    """A path under ../shared; the test skips without it."""
    path = PROJECT.parent / "shared" / name
    if not path.exists():
        pytest.skip(f"{path} is missing")
    return path


class Workspace:
    def __init__(self):
        self.path = Path(tempfile.mkdtemp(prefix="policyc-test-"))
        self.home = self.path / "home"
        self.environment = {
            "PATH": f"{BUILD / 'bin'}:/usr/bin:/bin",
            "POLICYC_HOME": str(self.home),
            "LANG": "C.UTF-8",
        }

    def __enter__(self):
        return self

    def __exit__(self, *_):
        shutil.rmtree(self.path)

    def write(self, name, content):
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def run(self, *command, status=0, **options):
        """Runs a command here, and checks its exit status unless `status` is None."""
        options = {"cwd": self.path, "env": self.environment, "timeout": 300, **options}
        if "input" not in options:
            options.setdefault("stdin", subprocess.DEVNULL)
        result = subprocess.run(
            [str(word) for word in command],
            capture_output=True,
            encoding="utf-8",
            errors="surrogateescape",
            **options,
        )
        assert status in (None, result.returncode), (
            f"{command} exited {result.returncode}\n{result.stdout}\n{result.stderr}"
        )
        return result
