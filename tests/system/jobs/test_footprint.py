"""policyrun's memory does not grow with a job's inputs."""

import random
import re
from hashlib import sha256
from pathlib import Path

import pytest


@pytest.mark.unsanitized("it measures memory")
def test_policyrun_stays_under_8_mb_with_a_large_input(host):
    content = random.Random(1).randbytes(32_000_001)
    host.work.write("large.bin", content)
    host.prepare_shell("sha256sum /in/data/*", 'input data { files = "*"; size = 64MiB }', ["--input", "data=large.bin"])
    with host.held_before_the_start() as process:
        kibibytes = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]
    assert host.finish(process, 0).stdout.split()[0] == sha256(content).hexdigest()
    assert int(kibibytes) * 1024 < 8_000_000
