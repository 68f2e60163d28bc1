"""`policyc diff` of many outputs and many request paths, each beside a tenth of it."""

from functools import partial

from support.harness import BUILD
from support.jobs import policy
from pairs import alternate, milliseconds, print_pair


def outputs(count, size):
    """Any two of these patterns overlap, which is the hard case."""
    return "\n".join(f'output o{n} {{ path = "**/*_{n}_*.json"; type = json; count = 0..5; size = {size} }}' for n in range(count))


def requests(count, ending):
    lines = [f'allow GET "/set-{n // 100}/part-{n}/{ending}"' for n in range(count)]
    return "\n".join(['network api { purpose = "A test"; host = "api.example.com"', *lines, "}"])


# Every rule is narrowed, so that none can be set aside as unchanged and `diff` exits 0.
CASES = [
    ("100 outputs", 100, outputs, "2MiB", "1MiB"),
    ("1,000 outputs", 1000, outputs, "2MiB", "1MiB"),
    ("1,000 request paths", 1000, requests, "**", "*"),
]


def comparing(host, runs):
    work = host.work
    print("Each beside a tenth of it.")
    for title, large, rules, old, new in CASES:
        timers = []
        for count in (large, large // 10):
            files = [work.path / f"{side}-{count}.policy" for side in ("old", "new")]
            for file, value in zip(files, (old, new)):
                file.write_text(policy(rules(count, value)))
            timers.append(partial(milliseconds, [BUILD / "bin/policyc", "diff", *files], work.environment))
        print_pair(f"diff of {title}", *alternate(*timers, min(runs, 10)))
