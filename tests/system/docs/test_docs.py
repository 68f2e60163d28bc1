"""The manual's examples work, and its links lead somewhere."""

import json
import re
import shutil

import pytest

from support.gateway import Gate
from support.gateway_http import serving
from support.harness import PROJECT
from support.manual import blocks, help_pages, options_in

PAGES = [PROJECT / "README.md", *sorted((PROJECT / "docs").glob("*.md"))]


def test_the_tutorial(work):
    shutil.copytree(PROJECT / "docs/examples/csv-report", work.path, dirs_exist_ok=True)
    printed = work.run("sh", "-e", "-c", "".join(blocks(PROJECT / "docs/tutorial.md", "sh"))).stdout
    assert "hello from the sandbox" in printed
    assert '"total_rows": 7' in printed
    assert "syscalls { allow memfd_create }" in printed
    assert "verified, with its outputs" in printed


def test_the_page_on_testing(work):
    page = PROJECT / "docs/testing.md"
    work.write("shout.policy", *blocks(page, "policy"))
    work.write("letters/a.txt", "hello\n")
    assert work.run("sh", "-e", "-c", *blocks(page, "sh")).stdout.count("2 passed, 0 failed") == 2
    assert (work.path / "expected/loud.txt").read_text() == "HELLO\n"


@pytest.mark.parametrize("page", ["README.md", "docs/stdlib.md", "docs/assertions.md", "docs/packages.md"])
def test_example_policies_pass_check(work, page):
    examples = blocks(PROJECT / page, "policy")
    assert examples
    for example in examples:
        assert work.run("policyc", "check", work.write("example.policy", example)).stderr == ""


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    broken = []
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", re.sub(r"`[^`\n]*`", "", page.read_text())):
        target = page.parent / path if path else page
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor and target.exists() else []
        anchors = [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
        if not target.exists() or (anchor and anchor not in anchors):
            broken.append(f"{path}#{anchor}")
    assert broken == []


def test_every_policyrun_option_is_in_the_reference(work):
    reference = (PROJECT / "docs/policyrun.md").read_text()
    pages = help_pages(work, "policyrun")
    assert "--out" in options_in(pages["run",]) and ("trust", "add") in pages
    for words, text in pages.items():
        command = " ".join(words)
        assert f"Example:\n  policyrun {command}" in text
        assert not words or re.search(rf"(^## |`(policyrun )?){command}\b", reference, re.MULTILINE), command
        assert options_in(text) - options_in(reference) == set()


@pytest.mark.parametrize("example", sorted({path.parent.name for path in (PROJECT / "docs/examples").glob("*/*.policy")}))
def test_an_example_passes_its_own_tests(work, example):
    assert ", 0 failed" in work.run("policyc", "test", PROJECT / "docs/examples" / example, "--live").stdout


def run_recipe(work, name):
    shutil.copytree(PROJECT / "docs/examples" / name, work.path, dirs_exist_ok=True)
    (script,) = [block for block in blocks(PROJECT / "docs/recipes.md", "sh") if f"{name}.policy" in block]
    return work.run("sh", "-e", "-c", script)


def test_the_coding_agent_recipe(work):
    run_recipe(work, "coding-agent")
    assert "+    return year % 2 == 0" in (work.path / "first/change.patch").read_text()
    assert 'failures="0"' in (work.path / "second/junit.xml").read_text()
    assert "year % 400" in (work.path / "repository/leap.py").read_text()


def test_the_code_interpreter_recipe(work):
    run_recipe(work, "code-interpreter")
    assert (work.path / "charts/shares.csv").read_text() == "region,share\neast,0.25\nwest,0.75\n"
    assert sorted(path.name for path in (work.path / "without-upload").iterdir()) == ["chart.png", "shares.csv"]

    work.write("sales.csv", "region,sales\n=1+1,1\n")
    command = ["policyc", "run", "code-interpreter.policy", "--code", "answer.py", "--input", "data=sales.csv"]
    assert "formula" in work.run(*command, "--out", "partial", "--", "python3", "/code/answer.py").stderr
    assert [path.name for path in (work.path / "partial").iterdir()] == ["chart.png"]


def test_the_mcp_server_recipe(work):
    assert "Water the plants." in json.loads(run_recipe(work, "mcp-server").stdout)["result"]["content"][0]["text"]


def test_the_dev_server_recipe(work):
    gate = Gate(work)
    gate.offer("site", (PROJECT / "docs/examples/dev-server/dev-server.policy").read_text())
    (script,) = [block for block in blocks(PROJECT / "docs/recipes.md", "sh") if '"site"' in block]
    with serving(work, gate.config_path):
        printed = work.run("sh", "-e", "-c", script).stdout
    assert "200 OK" in printed and "<h1>Hello</h1>" in printed and '"accepted":true' in printed


def test_the_example_of_a_setting_quotes_the_source():
    steps = re.findall(r"^\| .* \| `(.*)` \| `(.*)` \|$", (PROJECT / "docs/architecture.md").read_text(), re.MULTILINE)
    assert steps
    assert [(file, code) for file, code in steps if code not in (PROJECT / file).read_text()] == []


def test_the_architecture_page_names_every_folder_and_only_real_files():
    page = (PROJECT / "docs/architecture.md").read_text()
    folders = {f"{path.parent.relative_to(PROJECT)}/" for top in ("compiler", "runtime") for path in (PROJECT / top).rglob("*.cpp")}
    assert set(re.findall(r"^\| `([a-z0-9/]+/)` \|", page, re.MULTILINE)) == folders
    sources = [f"/{path.relative_to(PROJECT)}" for top in ("compiler", "runtime") for path in (PROJECT / top).rglob("*.*")]
    named = set(re.findall(r"`([\w/]+\.(?:h|cpp))`", page))
    assert len(named) > 20
    assert [name for name in named if not any(source.endswith(f"/{name}") for source in sources)] == []
