"""Runs the scripts in tests/node, which use real clients and engines from npm."""

import shutil

import pytest

from support.harness import BUILD, PROJECT


def run_node(work, script, *arguments):
    modules = BUILD / "node/node_modules"
    node = shutil.which("node")
    if not node or not modules.exists():
        pytest.skip(f"Node or {modules} is missing; ./dev test installs both")
    environment = {**work.environment, "NODE_PATH": str(modules)}
    return work.run(node, PROJECT / "tests/node" / script, *arguments, env=environment)
