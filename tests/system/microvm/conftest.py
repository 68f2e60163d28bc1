import shutil

import pytest

from support.boundaries import MICROVM


@pytest.fixture
def boundary():
    if not shutil.which(MICROVM.program):
        pytest.skip(f"{MICROVM.program} is missing")
    return MICROVM
