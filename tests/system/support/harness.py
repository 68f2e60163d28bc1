"""Runs the built commands in a folder of their own."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from support.boundaries import PROCESS
from support.identities import Identity

PROJECT = Path(__file__).resolve().parents[3]
BUILD = Path(os.environ.get("POLICYC_BUILD", PROJECT / "build")).resolve()
# Commands get nothing else of pytest's environment. These tell a sanitized program where its reports go.
SANITIZER_SETTINGS = {name: value for name, value in os.environ.items() if name.startswith(("ASAN_", "UBSAN_", "TSAN_"))}


def shared(name):
    """A path under ../shared; the test skips without it."""
    path = PROJECT.parent / "shared" / name
    if not path.exists():
        pytest.skip(f"{path} is missing")
    return path


def stop(process):
    """Ends a process with SIGTERM. If that takes a minute, it is killed and the test fails."""
    process.terminate()
    try:
        process.wait(60)
    finally:
        process.kill()


class Workspace:
    def __init__(self, identity=None, boundary=PROCESS):
        self.boundary = boundary
        self.identity = identity or Identity(BUILD)
        self.path = Path(tempfile.mkdtemp(prefix="policyc-test-"))
        self.identity.give(self.path)
        self.home = self.path / "home"
        self.environment = {
            "PATH": f"{self.identity.programs / 'bin'}:/usr/bin:/bin",
            "POLICYC_HOME": str(self.home),
            "LANG": "C.UTF-8",
            **SANITIZER_SETTINGS,
        }

    def __enter__(self):
        return self

    def __exit__(self, *_):
        shutil.rmtree(self.path)

    def write(self, name, content):
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        for made in (path, *path.parents):
            if self.path in made.parents:
                self.identity.give(made)
        return path

    def process_options(self):
        """What `subprocess` needs to start a command here, as this workspace's identity."""
        switch = self.identity.assume if self.identity.id is not None else None
        return {"cwd": self.path, "env": self.environment, "preexec_fn": switch}

    def run(self, *command, status=0, **options):
        """Runs a command here, and checks its exit status unless `status` is None."""
        options = {**self.process_options(), "timeout": 300, **options}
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


def git(work, *words):
    return work.run("git", "-c", "user.name=test", "-c", "user.email=test@example.test", *words)
