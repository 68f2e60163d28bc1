"""`policyc test` of 1,000 questions, beside `policyc check` of the same file, and of its policy without them."""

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
    plain = work.path / "item-client.policy"
    tested = work.write("tested.policy", f"{plain.read_text()}\ntest many {{\n{lines}}}\n")
    ours = partial(milliseconds, [BUILD / "bin/policyc", "test", tested], work.environment)
    for title, checked in (("the same file", tested), ("the policy alone", plain)):
        theirs = partial(milliseconds, [BUILD / "bin/policyc", "check", checked], work.environment)
        print_pair(f"{COUNT} questions, beside check of {title}", *alternate(ours, theirs, runs))
