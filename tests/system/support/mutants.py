"""What the tests that mutate files share. POLICYC_MUTANT_SEED and POLICYC_MUTANT_SCALE give a longer search."""

import os
import random
import tempfile
from pathlib import Path

from support.inspecting import contract, inspect

SEED = int(os.environ.get("POLICYC_MUTANT_SEED", 1))
SCALE = int(os.environ.get("POLICYC_MUTANT_SCALE", 1))
FILES_AT_ONCE = 2000


def mutants(mutate, count):
    """Different results of `mutate(chance)`, as bytes."""
    chance = random.Random(SEED)
    return list(dict.fromkeys(mutate(chance).encode() for _ in range(count * SCALE)))


def findings_for(types, contents):
    """What the inspector has against each content, under a name that says nothing."""
    findings = []
    for first in range(0, len(contents), FILES_AT_ONCE):
        batch = contents[first : first + FILES_AT_ONCE]
        with tempfile.TemporaryDirectory(prefix="policyc-test-") as folder:
            for number, content in enumerate(batch):
                Path(folder, f"{number:05}").write_bytes(content)
            files = inspect(folder, contract(types, count=len(batch)))["files"]
        assert len(files) == len(batch)
        assert all((file["status"] == "passed") != bool(file["findings"]) for file in files)
        findings += [file["findings"] for file in sorted(files, key=lambda file: file["path"])]
    return findings


def accepted(types, contents):
    return [content for content, findings in zip(contents, findings_for(types, contents)) if not findings]
