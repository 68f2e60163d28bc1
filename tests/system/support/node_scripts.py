"""Runs the scripts in tests/node, which use real clients and engines from npm."""

import shutil

import pytest

from support.harness import BUILD, PROJECT


def run_e2b(work, script, *arguments):
    """E2B's packages `require` an ES module, which Node can from 20.19 on."""
    for node in filter(None, map(shutil.which, ["node", BUILD / "tools/bin/node"])):
        if work.run(node, "-p", "process.features.require_module").stdout == "true\n":
            return run_node(work, script, *arguments, node=node)
    pytest.skip("Node is older than 20.19; with micromamba, ./dev test installs a newer one")


def run_node(work, script, *arguments, node="node"):
    modules = BUILD / "node/node_modules"
    node = shutil.which(node)
    if not node or not modules.exists():
        pytest.skip(f"Node or {modules} is missing; ./dev test installs both")
    environment = {**work.environment, "NODE_PATH": str(modules)}
    return work.run(node, PROJECT / "tests/node" / script, *arguments, env=environment)
