"""The language's reference, files as people save them, and text beyond the compiler's limits."""

import os
import re
import resource

import pytest

from support.harness import PROJECT, shared

EXAMPLES = re.findall(r"```policy\n(.*?)```", (PROJECT / "docs/language.md").read_text(), re.DOTALL)
MEMORY = 200_000_000

pytestmark = pytest.mark.unsanitized("sanitizers reserve far more address space than they use")


def limit_memory():
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))


def errors_of(work, name="a.policy"):
    return work.run("policyc", "check", name, status=1, preexec_fn=limit_memory).stderr


def policy(body, top=""):
    return f'{top}\npolicy p {{\npurpose = "test"\n{body}\n}}\n'


def levels(first, template, count=60):
    return first + "".join(template.format(new=n + 1, old=n) + "\n" for n in range(count))


def test_the_reference_has_examples():
    assert len(EXAMPLES) >= 5


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda text: re.search(r"policy (\w+)", text)[1])
def test_example_in_the_reference(work, example):
    work.write("a.policy", example)
    assert "warning" not in work.run("policyc", "check", "a.policy").stderr


HOSTILE = {
    "invalid UTF-8": ("encoding", lambda: b"policy p { \xff\xc0 }"),
    "parentheses": ("compiler-limit", lambda: "const a = " + "(" * 100_000 + "1" + ")" * 100_000),
    "braces": ("compiler-limit", lambda: "a {" * 100_000),
    "minus signs": ("compiler-limit", lambda: "const a = " + "- " * 100_000 + "1"),
    "negations": ("compiler-limit", lambda: policy("expect { " + "not " * 100_000 + "true }")),
    "conjunctions": ("compiler-limit", lambda: policy("expect { " + "a and " * 100_000 + "a }")),
    "fields": ("compiler-limit", lambda: "const a = b" + ".c" * 100_000),
    "words": ("compiler-limit", lambda: "a " * 1_000_000),
    "syntax errors": ("compiler-limit", lambda: "a = = 1\n" * 50_000),
    "unknown syscalls": ("compiler-limit", lambda: policy("syscalls { allow x }\n" * 20_000)),
    "assertions": ("compiler-limit", lambda: policy('assert never read "/a"\n' * 1001)),
    "chain of constants": (
        "compiler-limit",
        lambda: levels("", "const c{old} = c{new}", 1000) + "const c1000 = 1",
    ),
    "chain of profiles": (
        "compiler-limit",
        lambda: policy("use p99", levels("profile p0 {}\n", "profile p{new} {{ use p{old} }}", 99)),
    ),
    "exponential profile": (
        "expansion-limit",
        lambda: policy(
            "use p60", levels("profile p0 {}\n", "profile p{new} {{ use p{old}; use p{old} }}")
        ),
    ),
    "exponential arguments": (
        "expansion-limit",
        lambda: policy(
            "use p60(a = 0)",
            levels(
                'profile p0(a: [int]) { filesystem { read "/a" } }\n',
                "profile p{new}(a: [int]) {{ use p{old}(a = [a, 0]); use p{old}(a = [a, 1]) }}",
            ),
        ),
    ),
    "one mistake, multiplied": (
        "unknown-syscall",
        lambda: policy(
            "syscalls { allow c17 }",
            levels("const c0 = [json]\n", "const c{new} = [c{old}, c{old}]", 17),
        ),
    ),
    "exponential list": (
        "expansion-limit",
        lambda: levels("const c0 = [read]\n", "const c{new} = [c{old}, c{old}]"),
    ),
}


@pytest.mark.parametrize("case", HOSTILE)
def test_text_beyond_a_limit(work, case):
    code, text = HOSTILE[case]
    work.write("a.policy", text())
    assert f"error[{code}]" in errors_of(work)


def test_gigabyte_file(work):
    os.truncate(work.write("a.policy", ""), 1 << 30)
    work.write("b.policy", 'import "a.policy"')
    assert "this file is larger than 4MiB" in errors_of(work)
    assert "the imported file is larger than 4MiB" in errors_of(work, "b.policy")


def test_import_cycle(work):
    work.write("a.policy", 'import "lib/b.policy"')
    work.write("lib/b.policy", 'import "../a.policy"')
    assert "a.policy imports lib/b.policy imports a.policy" in errors_of(work)


def test_a_pipe_is_not_waited_for(work):
    os.mkfifo(work.path / "pipe.policy")
    work.write("a.policy", 'import "pipe.policy"')
    assert "not a regular file" in errors_of(work)


def test_ten_thousand_rules(work):
    rule = "allow socket if domain == {} and (type & 0xf) in [SOCK_STREAM, SOCK_DGRAM]\n"
    rules = "".join(rule.format(number) for number in range(10_000))
    work.write("a.policy", f"profile many {{ syscalls {{\n{rules}}} }}")
    work.run("policyc", "check", "a.policy")


SAVED_AS = {
    "byte-order mark": lambda text: "\ufeff" + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "tabs": lambda text: text.replace("  ", "\t"),
    "no last newline": str.rstrip,
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_the_way_of_saving_changes_nothing(work, form):
    example = shared("examples/csv-report")
    text = (example / "csv-report.policy").read_text()
    schema = (example / "report.schema.json").read_text()
    save = SAVED_AS[form]
    work.write("clean/a.policy", text)
    work.write("clean/report.schema.json", schema)
    work.write("saved/a.policy", save(text))
    work.write("saved/report.schema.json", save(schema) if form in list(SAVED_AS)[:2] else schema)
    clean, saved = (
        work.run("policyc", "emit", "--target", "bundle", f"{folder}/a.policy").stdout
        for folder in ("clean", "saved")
    )
    assert "csv_report" in clean
    assert saved == clean
