"""Compares policyc's output with the files under golden/.

POLICYC_UPDATE_GOLDEN=1 rewrites the expected files of the selected tests.
"""

import os
import re
import subprocess

import pytest

from support.golden import GOLDEN, compare, policyc
from support.harness import BUILD, PROJECT

TARGETS = ["bpf-text", "mounts", "cgroup", "broker", "bundle"]
# These depend on a git revision or on today's date, so tests that set those up cover them.
NEED_MORE_THAN_A_FILE = {"widening", "no-base-to-compare", "ceiling-lifted", "test-removed", "grant-ends-soon"}
SEVERITIES = {
    name: severity
    for table in (PROJECT / "compiler/diagnostics").glob("codes_*.def")
    for name, severity in re.findall(
        r'^DIAGNOSTIC\(\s*\w+,\s*"([^"]+)",\s*(\w+)', table.read_text(), re.MULTILINE
    )
}


def policies(*folders):
    found = [path for folder in folders for path in sorted((GOLDEN / folder).glob("*.policy"))]
    assert found, f"golden/ has no policies in {folders}"
    return [pytest.param(path, id=f"{path.parent.name}/{path.stem}") for path in found]


def code_of(policy):
    """The code that CODE[.variant].policy is about."""
    return policy.name.split(".")[0]


def options_of(policy):
    """The words of a first line such as `# check: --within support/ceiling.policy`."""
    found = re.match(rb"# check: (.*)", policy.read_bytes())
    return found[1].decode().split() if found else []


@pytest.mark.parametrize("policy", policies("diagnostics"))
def test_diagnostic(policy):
    status, errors, output = policyc(policy, "check", *options_of(policy))
    code = code_of(policy)
    assert code in SEVERITIES, f"{policy.name} is not named after a diagnostic"
    assert f"{SEVERITIES[code]}[{code}]" in errors, errors
    assert status == (1 if "error[" in errors else 0), errors
    compare(policy, errors + output)


@pytest.mark.parametrize("policy", policies(*TARGETS))
def test_back_end(policy):
    target = policy.parent.name
    status, errors, output = policyc(policy, "emit", "--target", target, "--arch", "x86_64")
    assert status == 0, errors
    compare(policy, output)


@pytest.mark.parametrize("policy", policies("fmt"))
def test_layout(policy, work):
    formatted = work.run("policyc", "fmt", "-", input=policy.read_text()).stdout
    compare(policy, formatted)
    work.run("policyc", "fmt", "--check", "-", input=formatted)


@pytest.mark.parametrize("policy", policies("mistakes"))
def test_a_newcomers_mistake(policy, work):
    """NAME.fixed is NAME.policy after the hint has been followed."""
    _, errors, _ = policyc(policy, "check")
    compare(policy, errors)
    assert policyc(work.write(policy.name, policy.with_suffix(".fixed").read_bytes()), "check") == (0, "", "")

    def words(text):
        return set(re.findall(r"\w+|\S", text))

    def count(piece, text):
        whole = rf'(?<![\w"]){piece}(?![\w"])' if piece.isalnum() else re.escape(piece)
        return len(re.findall(whole, text))

    hints = " ".join(re.findall(r"help: (.*)", errors))
    wrong, fixed = policy.read_text(), policy.with_suffix(".fixed").read_text()
    quoted = re.findall(r"`([^`]*)`", hints)
    assert words(fixed) - words(wrong) <= words(" ".join(quoted)), "the fix takes more than the hint says"
    starts = [piece.partition("…")[0].strip() for piece in quoted]
    is_written = any(count(piece, fixed) > count(piece, wrong) for piece in starts)
    is_moved = hints.startswith("it belongs") and starts[0] in fixed
    assert is_written or is_moved or (hints.startswith("remove") and len(fixed) < len(wrong))


def test_there_are_thirty_mistakes():
    assert len(policies("mistakes")) >= 30


def test_the_reference_of_diagnostics():
    listed = subprocess.run([BUILD / "bin/policyc", "explain"], capture_output=True, text=True).stdout
    codes = re.findall(r"^(\w+)\[(.*)\]\n  (.*)", listed, re.MULTILINE)
    assert {name: severity for severity, name, _ in codes} == SEVERITIES
    text = (
        "# Diagnostics\n\n"
        "<!-- `./dev golden` writes this page from compiler/diagnostics/codes_*.def. -->\n\n"
        "Each diagnostic has a code in brackets, which never changes, and a hint that fits its place.\n"
        "`policyc explain CODE` prints one entry of this page.\n"
    )
    for wanted, status in (("error", "exit 1"), ("warning", "exit 0 all the same")):
        text += f"\n## {wanted.title()}s\n\nWith these, `policyc check` will {status}.\n\n"
        text += "| Code | Reason and fix |\n| --- | --- |\n"
        for severity, name, explanation in sorted(codes):
            if severity == wanted:
                text += "| `{}` | {} |\n".format(name, explanation.replace("|", "\\|"))
    page = PROJECT / "docs/diagnostics.md"
    if os.environ.get("POLICYC_UPDATE_GOLDEN") == "1":
        page.write_text(text)
    assert page.read_text() == text, "run ./dev golden"


def test_every_diagnostic_has_a_golden_file():
    covered = {code_of(path) for path in (GOLDEN / "diagnostics").glob("*.policy")}
    assert SEVERITIES
    assert sorted(SEVERITIES.keys() - covered - NEED_MORE_THAN_A_FILE) == []


def test_every_back_end_has_a_golden_file():
    assert [target for target in TARGETS if not policies(target)] == []


def test_every_expected_file_has_a_policy():
    expected = list(GOLDEN.glob("*/*.expected"))
    assert expected
    assert [path.name for path in expected if not path.with_suffix(".policy").exists()] == []
