"""`policyc test` of 1,000 questions, beside `policyc check` of the policy that they are about."""

import shutil
from functools import partial

from support.harness import BUILD, PROJECT
from pairs import alternate, milliseconds, print_pair

COUNT = 1000
QUESTIONS = [
    'allowed read "/usr/lib/library-{}.so"',
    'denied read "/srv/hr/pay-{}.csv"',
    'denied write "/usr/bin/tool-{}"',
    'allowed write "/tmp/file-{}"',
    'denied execute "/tmp/program-{}"',
    'allowed request GET "https://api.example.test:8443/v1/items/{}"',
    'denied request POST "https://api.example.test:8443/v1/items/{}"',
    "denied syscall socket(domain = AF_PACKET, protocol = {})",
    "allowed syscall write(fd = {})",
    'allowed run ["python3", "/code/script-{}.py"]',
]


def testing(host, runs):
    work = host.work
    shutil.copy(PROJECT / "docs/examples/item-client/item-client.policy", work.path)
    lines = "".join(f"  {QUESTIONS[number % len(QUESTIONS)].format(number)}\n" for number in range(COUNT))
    tests = work.write("tests.policy", f'test many {{\n  policy = "./item-client.policy"\n{lines}}}\n')
    ours = partial(milliseconds, [BUILD / "bin/policyc", "test", tests], work.environment)
    theirs = partial(milliseconds, [BUILD / "bin/policyc", "check", work.path / "item-client.policy"], work.environment)
    print_pair(f"{COUNT} questions, beside one check", *alternate(ours, theirs, runs))
