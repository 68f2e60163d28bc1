"""A snapshot changes with a policy's meaning, and with nothing else."""

import json
import random
import re
import shutil

import pytest

from support.example_repository import EXAMPLE
from support.harness import PROJECT
from support.jobs import policy

SOURCES = ["policies/sales.policy", "policies/payroll.policy", "policies/tickets.policy", "lib/company.policy"]
# Each is tried on every line where it matches.
LOOSENINGS = [
    (r"= (\d+)(?=KiB|MiB|min|$)", lambda found: f"= {int(found[1]) + 1}"),
    (r"1\.\.12", "1..13"), (r"1\.\.12", "0..12"), (r">= 1", ">= 0"), (r"require 2", "require 1"), (r"final ", ""),
    (r"gvisor", "process"), (r"type = (\w+)", r"type = [\1, binary]"), (r'"\*\.csv"', '"*"'), (r'path = "\w+', 'path = "*'),
    (r"read host", "execute host"), (r'"/srv/hr/payroll"', '"/srv/hr"'), (r"allow GET", "allow [GET, HEAD]"),
    (r'"/api/tickets/\*\*"', '"/api/**"'), (r"security/\*\*", "security/1"), (r'\["page"\]', "any"),
    (r'"tickets\.example', '"other.example'), (r"Bearer", "Token"), (r'\["/code/sales.py"\]', '["/code/sales.py", rest]'),
    (r" \{ arguments.*\}", ""), (r'"/usr/bin/python3"', '"/usr/bin/python*"'), (r"\[POST, PUT, DELETE\]", "[POST, PUT]"),
    (r'"https://\*/', '"https://*.example.com/'), (r'"/usr/share/doc"', '"/usr/share/doc/git"'),
    (r"python\.script", "python.data"), (r"never syscall (\w+)", r"never syscall \1 if arg0 == 1"),
]  # fmt: skip


@pytest.fixture
def example(work):
    """The example with only its snapshots as tests, so that no other test can be what fails."""
    shutil.copytree(EXAMPLE, work.path, dirs_exist_ok=True)
    names = ("sales", "payroll", "tickets")
    tests = [f'test {name} {{ policy = "policies/{name}.policy"; snapshot = "tests/snapshots/{name}.snapshot" }}\n' for name in names]
    work.write("snapshots.policy", "".join(tests))
    return work


def failures(work, file="snapshots.policy"):
    report = json.loads(work.run("policyc", "test", file, "--format", "json", status=None).stdout)
    return [failure for test in report["tests"] for failure in test["failures"]]


def statements(lines):
    """The first and last line of each statement, at any depth."""
    for first, line in enumerate(lines):
        if line.startswith(" ") and line.strip() != "}" and not line.strip().startswith("#"):
            indent = line[: -len(line.lstrip())]
            yield first, lines.index(indent + "}", first) if line.endswith("{") else first


def mutants(lines):
    for first, last in statements(lines):
        yield f"without {lines[first].strip()}", lines[:first] + lines[last + 1 :]
    for number, line in enumerate(lines):
        for pattern, looser in LOOSENINGS:
            changed = re.sub(pattern, looser, line)
            if changed != line and line.startswith(" ") and "#" not in line:
                yield changed.strip(), [*lines[:number], changed, *lines[number + 1 :]]


@pytest.mark.parametrize("source", SOURCES)
def test_removing_or_loosening_any_rule_fails_a_snapshot(example, source):
    compared = 0
    for name, lines in mutants((example.path / source).read_text().splitlines()):
        example.write(source, "\n".join(lines))
        found = failures(example)
        assert found, name
        if "does not match" in found[0]["message"]:
            compared += 1
            assert "does not read as a policy" not in found[0]["detail"], name
    assert compared >= 10


def shuffled(lines, chance):
    """The same statements in another order at every depth, among comments."""
    groups, first = [], 0
    while first < len(lines):
        line, last = lines[first], first
        if line.endswith("{"):
            last = lines.index(line[: -len(line.lstrip())] + "}", first)
            groups.append([line + " # opens", *shuffled(lines[first + 1 : last], chance), lines[last]])
        else:
            groups.append([line, *chance.choice([[], [""], ["# a remark"]])])
        first = last + 1
    chance.shuffle(groups)
    return [line for group in groups for line in group]


@pytest.mark.parametrize("seed", range(5))
def test_order_and_comments_change_no_byte_of_a_snapshot(example, seed):
    for source in SOURCES:
        example.write(source, "\n".join(shuffled((EXAMPLE / source).read_text().splitlines(), random.Random(seed))))
    assert failures(example) == []
    assert "wrote" not in example.run("policyc", "test", "snapshots.policy", "--update").stdout


def test_a_changed_frozen_file_fails_a_snapshot_and_is_not_quoted(example):
    example.write("policies/sales.py", "print('a marker')\n")
    (failure,) = failures(example)
    assert "sales.py" in failure["detail"] and "marker" not in failure["detail"]


def test_a_mismatch_reads_as_diff_shows_it(work):
    tested = '\ntest t { snapshot = "job.snapshot" }\n'
    work.write("job.policy", policy("limits { time = 30s }") + tested)
    work.run("policyc", "test", "job.policy", "--update")
    shutil.copy(work.path / "job.policy", work.path / "old.policy")
    work.write("job.policy", policy('filesystem { read host "/srv/a" as "/a" }\nsyscalls { deny chmod }') + tested)
    (failure,) = failures(work, "job.policy")

    def headings(text):
        return [line for line in text.splitlines() if re.match(r"widens|narrows|\d", line)]

    assert headings(failure["detail"]) == headings(work.run("policyc", "diff", "old.policy", "job.policy", status=1).stdout)


def test_every_golden_policy_is_restored_from_its_snapshot(work):
    """With one more line in the snapshot, the mismatch must be that line alone."""
    shutil.copytree(PROJECT / "golden", work.path / "golden", ignore=shutil.ignore_patterns("formats", "diagnostics", "fmt", "mistakes"))
    shutil.copytree(PROJECT / "docs/examples", work.path / "examples")
    files = [path.relative_to(work.path) for path in sorted(work.path.rglob("*.policy")) if re.search(r"(?m)^policy \w", path.read_text())]
    work.write("all.policy", "".join(f'test t{n} {{ policy = "{file}"; snapshot = "s/{n}" }}\n' for n, file in enumerate(files)))
    work.run("policyc", "test", "all.policy", "--update")
    for snapshot in work.path.glob("s/*"):
        snapshot.write_text(snapshot.read_text() + 'process { env ONLY_BEFORE = "1" }\n')
    found = failures(work, "all.policy")
    assert len(found) == len(files) > 50
    for failure in found:
        assert re.fullmatch(r"widens environment: env ONLY_BEFORE\n(    .*\n)+\n1 widening.*", failure["detail"]), failure


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_snapshot_reads_the_same_however_it_was_saved(example, encoding):
    path = example.path / "tests/snapshots/sales.snapshot"
    path.write_bytes(path.read_text().replace("\n", " \r\n").rstrip().encode(encoding))
    assert failures(example) == []


@pytest.mark.parametrize(
    "content, said",
    [("", "is not a snapshot"), ("a secret", "is not a snapshot"), ("# policyc snapshot 2\n", "newer format"), ("# policyc snapshot 1\n", "does not match")],
)
def test_a_file_that_is_no_snapshot_fails(example, content, said):
    example.write("tests/snapshots/sales.snapshot", content)
    (failure,) = failures(example)
    assert said in failure["message"] and "a secret" not in json.dumps(failure)


def test_a_truncated_snapshot_fails(example):
    path = example.path / "tests/snapshots/sales.snapshot"
    path.write_text("".join(path.read_text().splitlines(keepends=True)[:-1]))
    assert len(failures(example)) == 1
