"""An image of 500 MB in 25,000 files, about as many as a Python with data libraries has."""

import random

from support.host_images import copy_program, with_layer
from support.images import import_image

FILES = 25_000
SIZE = 500_000_000


def large_image(work):
    root = work.path / "root"
    copy_program("/usr/bin/true", root)
    chance = random.Random(1)
    weights = [chance.lognormvariate(0, 2) for _ in range(FILES)]
    scale = SIZE / sum(weights)
    for number, weight in enumerate(weights):
        path = root / f"usr/share/package-{number // 200}/part-{number // 10}/{number}"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(bytes([number % 256]) * round(weight * scale))
    return import_image(work, with_layer(work.path / "layout", root))
