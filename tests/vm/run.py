"""Runs pytest in the guest of machine.py: run.py [PYTEST ARGUMENT...]"""

import sys

import machine
import packages
from machine import BUILD, PROJECT

SYSTEM_TESTS = [
    *(f"containment/test_{name}" for name in ("reach", "hosts", "limits", "neighbours", "outer_filter", "syscalls", "gvisor")),
    "evidence/test_recovery",
]


def default_tests():
    patterns = ["tests/vm/test_*.py", *(f"tests/system/{name}.py" for name in SYSTEM_TESTS)]
    files = []
    for pattern in patterns:
        found = sorted(str(path.relative_to(PROJECT)) for path in PROJECT.glob(pattern))
        files += found or sys.exit(f"vm: there is no {pattern}")
    return ["-m", "not soak and not microvm and (not gvisor or emulated)", *files]


if __name__ == "__main__":
    sys.exit(machine.run(packages.unpacked(), BUILD / "vm-console.log", sys.argv[1:] or default_tests()))
