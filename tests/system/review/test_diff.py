"""`policyc diff` says what a change grants. POLICYC_UPDATE_GOLDEN=1 rewrites golden/diff."""

import json
import os
import random
import re

import pytest

from support.harness import PROJECT, shared
from support.jobs import policy
from support.manual import blocks

GOLDEN = PROJECT / "golden/diff"


def diff(work, old, new, status=None):
    result = work.run("policyc", "diff", old, new, "--format", "json", status=status)
    report = json.loads(result.stdout)
    assert result.returncode == (1 if report["widenings"] else 0)
    return report


def allows(work, file, words):
    status = work.run("policyc", "query", file, *words, status=None).returncode
    assert status in (0, 1)
    return status == 0


def test_the_review_example(work):
    before, after = shared("examples/review/before.policy"), shared("examples/review/after.policy")
    report = diff(work, before, after, status=1)
    socket, models, memory = report["widenings"]
    assert "AF_INET6" in socket["example"] and socket["new"]["location"] == "after.policy:14"
    assert "/srv/models" in models["new"]["value"] and models["new"]["location"] == "after.policy:10"
    assert (memory["subject"], memory["old"]["value"], memory["new"]["value"]) == ("memory", "256MiB", "1GiB")
    assert report["narrowings"] == report["neutral"] == []
    assert len(diff(work, after, before, status=0)["narrowings"]) == 3


@pytest.mark.parametrize("form, suffix", [("text", "txt"), ("json", "json"), ("markdown", "md")])
def test_each_format(work, form, suffix):
    words = ["policyc", "diff", "old.policy", "new.policy", "--format", form]
    printed = work.run(*words, cwd=GOLDEN, status=1).stdout
    expected = GOLDEN / f"expected.{suffix}"
    if os.environ.get("POLICYC_UPDATE_GOLDEN") == "1":
        expected.write_text(printed)
    assert printed == expected.read_text()


def test_renamed_constants_and_profiles_are_no_change(work):
    work.write("old.policy", policy("limits { memory = 1GiB }\nsyscalls { allow [chroot, sync] because \"r\" }"))
    parts = 'const big = 1024MiB\nprofile more { limits { memory = big }; syscalls { allow chroot because "r" } }\n'
    work.write("new.policy", policy("syscalls { allow sync }\nuse more") + parts)
    assert work.run("policyc", "diff", "old.policy", "new.policy").stdout == "no change\n"


@pytest.mark.parametrize("text", ["policy broken {", "const only = 1\n", None])
def test_a_side_that_does_not_compile_exits_2(work, text):
    work.write("good.policy", policy())
    if text:
        work.write("bad.policy", text)
    for sides in (["good.policy", "bad.policy"], ["bad.policy", "good.policy"]):
        result = work.run("policyc", "diff", *sides, status=2)
        assert "bad.policy" in result.stderr and result.stdout == ""


def test_policy_text_stays_text(work):
    hostile = json.dumps("` `` | <img src=x> @everyone [a](b) \x1b[2J\n# heading`")
    work.write("old.policy", policy())
    work.write("@new`.policy", policy(f'process {{ env A = {hostile} because "`@team <b>" }}'))
    words = ["policyc", "diff", "old.policy", "@new`.policy", "--format"]
    assert "\x1b" not in work.run(*words, "text", status=1).stdout
    markdown = work.run(*words, "markdown", status=1).stdout
    assert "@everyone" in markdown and "@team" in markdown
    outside_code = re.sub(r"(?<!`)(`+)(?!`).*?(?<!`)\1(?!`)", "", markdown)
    assert re.findall(r"[`|<@\[\x1b]|heading", outside_code) == []


def test_long_markdown_fits_a_comment(work):
    work.write("old.policy", policy())
    work.write("new.policy", policy("process {\n" + "".join(f'env A{n} = "{"v" * 200}"\n' for n in range(300)) + "}"))
    markdown = work.run("policyc", "diff", "old.policy", "new.policy", "--format", "markdown", status=1).stdout
    left_out = int(re.search(r"Left out for length: (\d+)", markdown)[1])
    assert len(markdown) < 65536 and markdown.count("- **environment**") + left_out == 300


def random_rule(dice):
    if dice.random() < 0.5:
        test = f"arg{dice.randrange(2)} {dice.choice(['==', '!=', '<'])} {dice.randrange(3)}"
        return f"syscalls {{ {dice.choice(['allow', 'allow', 'deny'])} {dice.choice(['read', 'listen'])} if {test} }}"
    rules = ['read "/a"', 'execute "/a/b"', 'scratch "/b"', 'read "/b/a"', 'link "/c" to "a"']
    return f"filesystem {{ {dice.choice(rules)} }}"


@pytest.mark.parametrize("seed", range(12))
def test_query_confirms_examples_and_finds_no_more(work, seed):
    dice = random.Random(seed)
    rules = [random_rule(dice) for _ in range(8)]
    for name in ("old.policy", "new.policy"):
        body = "\n".join(rule for rule in rules if dice.random() < 0.7)
        work.write(name, f'policy p {{\npurpose = "A test"\n{body}\n}}\n')
    report = diff(work, "old.policy", "new.policy")
    for kind, wider, other in (("widenings", "new", "old"), ("narrowings", "old", "new")):
        for words in filter(None, (change["query"] for change in report[kind])):
            assert allows(work, f"{wider}.policy", words) and not allows(work, f"{other}.policy", words)
    domains = {change["domain"] for change in report["widenings"]}
    for _ in range(12):
        call = ["syscall", dice.choice(["read", "listen"]), dice.randrange(3), dice.randrange(3)]
        path = [dice.choice(["read", "write", "execute"]), dice.choice(["/a", "/a/b", "/b/a", "/b/y", "/c/b"])]
        for domain, words in (("syscalls", call), ("paths", path)):
            if domain not in domains:
                assert allows(work, "old.policy", words) or not allows(work, "new.policy", words)


def test_the_manuals_example(work):
    page = (PROJECT / "docs/review.md").read_text()
    old, new = blocks(PROJECT / "docs/review.md", "policy")
    ceiling, _ = blocks(PROJECT / "docs/ceilings.md", "policy")
    for name, text in (("old", old), ("new", new), ("ceiling", ceiling)):
        work.write(f"{name}.policy", text)
    assert work.run("policyc", "diff", "old.policy", "new.policy", status=1).stdout in page
    assert work.run("policyc", "check", "new.policy", "--within", "ceiling.policy").stderr == ""


def test_the_manuals_network_ceiling_permits_reading_and_no_more(work):
    work.write("ceiling.policy", blocks(PROJECT / "docs/ceilings.md", "policy")[-1])
    job = """import std.python
policy job {
  purpose = "p"
  use python.script
  network api { purpose = "p"; host = "api.example.com"; allow %s "/v1/**" }
}
"""
    work.write("get.policy", job % "GET")
    work.write("post.policy", job % "POST")
    assert work.run("policyc", "check", "get.policy", "--within", "ceiling.policy").stderr == ""
    said = work.run("policyc", "check", "post.policy", "--within", "ceiling.policy", status=1)
    assert "for example, POST https://api.example.com/v1" in said.stderr
    work.run("policyc", "check", "ceiling.policy", "--within", "ceiling.policy")
    assert work.run("policyc", "diff", "ceiling.policy", "ceiling.policy").stdout == "no change\n"
    work.write("copy.policy", blocks(PROJECT / "docs/ceilings.md", "policy")[-1])
    for words in (["emit", "--target", "broker"], ["check", "--within", "ceiling.policy"]):
        said = work.run("policyc", *words, "copy.policy", status=1)
        assert "error[ceiling-only-host]" in said.stderr


def test_a_widening_by_an_argument_cites_the_argument(work):
    review = shared("examples/review")
    said = work.run("policyc", "diff", "before.policy", "after.policy", cwd=review, status=1).stdout
    assert "new: 1GiB (after.policy:7)" in said


def network_job(lines):
    return f'import std.python\npolicy job {{\npurpose = "p"\nuse python.script\n{lines}\n}}\n'


def test_query_confirms_a_gained_request(work):
    block = 'network api { purpose = "p"; host = "*.example.test"; allow GET "/v1/*"; %s }'
    work.write("old.policy", network_job(block % 'deny GET "/v1/keys/a"'))
    work.write("new.policy", network_job(block % ""))
    said = work.run("policyc", "diff", "old.policy", "new.policy", status=1).stdout
    url = "https://x.example.test/v1/keys%2Fa"
    assert f"GET {url}" in said
    work.run("policyc", "query", "new.policy", "request", "GET", url)
    work.run("policyc", "query", "old.policy", "request", "GET", url, status=1)
    work.run("policyc", "diff", "new.policy", "old.policy")


def test_asserted_urls_are_limited(work):
    lines = [f'assert never request GET "https://*/{number}"' for number in range(201)]
    work.write("most.policy", network_job("\n".join(lines[1:])))
    work.write("more.policy", network_job("\n".join(lines)))
    work.run("policyc", "check", "most.policy")
    assert "at most 200 URLs" in work.run("policyc", "check", "more.policy", status=1).stderr
