"""`policyc fmt`. Its layout is recorded in golden/fmt."""

import os
import random
import re

import pytest

from support.harness import PROJECT, shared

UNTIDY = "const a=1 # One.\n"
TIDY = "const a = 1  # One.\n"
TOKEN = re.compile(r'#.*|"(?:[^"\\\n]|\\.)*"|\d{4}-\d\d-\d\d|\d\w*\.\d\w*|\w+|[=!<>]=|\.\.|\n|\S')


def test_files_and_folders(work):
    untidy = [work.write(name, UNTIDY) for name in ("a.policy", "f/b.policy", "f/g/c.policy")]
    ignored = [work.write(name, UNTIDY) for name in ("f/notes.txt", "f/.hidden/d.policy")]
    tidy = work.write("f/tidy.policy", TIDY)
    inode = tidy.stat().st_ino
    names = "a.policy\nf/b.policy\nf/g/c.policy\n"
    assert work.run("policyc", "fmt", "--check", "a.policy", "f", status=1).stdout == names
    assert {path.read_text() for path in untidy} == {UNTIDY}
    assert work.run("policyc", "fmt", "a.policy", "f").stdout == names
    assert {path.read_text() for path in untidy} == {TIDY}
    assert {path.read_text() for path in ignored} == {UNTIDY}
    assert tidy.stat().st_ino == inode
    assert work.run("policyc", "fmt", "--check", "a.policy", "f").stdout == ""


def test_standard_input(work):
    assert work.run("policyc", "fmt", "-", input=UNTIDY).stdout == TIDY
    assert work.run("policyc", "fmt", "-", input="").stdout == ""
    assert work.run("policyc", "fmt", "--check", "-", input=UNTIDY, status=1).stdout == "<stdin>\n"
    broken = work.run("policyc", "fmt", "-", input="const a = [\n", status=1)
    assert broken.stdout == "" and "<stdin>:1:11: error[syntax]" in broken.stderr
    assert "only path" in work.run("policyc", "fmt", "-", "a.policy", status=2).stderr


def test_a_bad_file_is_left_alone_and_stops_no_other(work):
    broken = work.write("a.policy", "const  a: 1\n")
    good = work.write("b.policy", UNTIDY)
    assert "a.policy:1:9: error[syntax]" in work.run("policyc", "fmt", ".", status=1).stderr
    assert (broken.read_text(), good.read_text()) == ("const  a: 1\n", TIDY)
    good.write_text(UNTIDY)
    assert "missing" in work.run("policyc", "fmt", "missing", "b.policy", status=2).stderr
    assert good.read_text() == TIDY


def test_the_file_is_replaced_whole_and_keeps_its_mode_owner_and_link(work):
    path = work.write("real/a.policy", UNTIDY)
    path.chmod(0o664)
    owner = (1234, 5678) if os.geteuid() == 0 else (os.geteuid(), os.getegid())
    os.chown(path, *owner)
    link = work.path / "link.policy"
    link.symlink_to("real/a.policy")
    with path.open() as reader:
        work.run("policyc", "fmt", "link.policy", umask=0o077)
        assert reader.read() == UNTIDY
    status = path.stat()
    assert (status.st_mode & 0o777, status.st_uid, status.st_gid) == (0o664, *owner)
    assert link.is_symlink() and path.read_text() == TIDY
    assert os.listdir(path.parent) == ["a.policy"]


@pytest.mark.identities("user")
def test_read_only_and_hard_linked_files_are_refused(work):
    work.write("a.policy", UNTIDY).chmod(0o444)
    os.link(work.write("b.policy", UNTIDY), work.path / "other")
    errors = work.run("policyc", "fmt", "a.policy", "b.policy", status=2).stderr
    assert "cannot write a.policy" in errors and "b.policy has other hard links" in errors
    assert {(work.path / name).read_text() for name in ("a.policy", "b.policy")} == {UNTIDY}


def test_a_result_too_large_to_compile_is_refused(work):
    text = "a {\n" * 30 + "#\n" * 100_000 + "}\n" * 30
    path = work.write("a.policy", text)
    assert "larger than a policy may be" in work.run("policyc", "fmt", path, status=2).stderr
    assert path.read_text() == text


def test_the_examples_are_canonical(work):
    work.run("policyc", "fmt", "--check", shared("examples"))


def respace(text, chance):
    """Changes only what the layout must not depend on."""
    result, previous = chance.choice(["", "\ufeff", "\n\n"]), "\n"
    for token in TOKEN.findall(text):
        may_touch = previous in "\n,()[]{}" or token in "\n,()[]{}"
        result += chance.choice([" ", "\t", "   "] + [""] * may_touch) + token
        if token == previous == "\n":
            result += "\n" * chance.randrange(3)
        previous = token
    return result.replace("\n", chance.choice(["\n", "\r\n"]))


def rebreak(text, chance):
    """Adds line breaks, semicolons and comments wherever the language allows them."""
    result, depth = "", 0
    for number, token in enumerate(TOKEN.findall(text)):
        depth += (token in "([") - (token in ")]")
        result += " " + token
        if token[0] != "#" and (depth or token in "{;\n") and chance.random() < 0.2:
            breaks = ["\n", "\n\n", f"# {number} ; {{\n", f'\n\n#{number} "é\n']
            result += chance.choice(breaks + [";"] * (depth == 0))
    return result


def content(text):
    """The comments, and the rest without separators."""
    tokens = TOKEN.findall(text.lstrip("\ufeff"))
    comments = [token.rstrip() for token in tokens if token[0] == "#"]
    return comments, "".join(token for token in tokens if token[0] not in "#\n,;")


def format_all(work, folder, texts):
    paths = [work.write(f"{folder}/{number}.policy", text) for number, text in enumerate(texts)]
    work.run("policyc", "fmt", folder)
    work.run("policyc", "fmt", "--check", folder)
    return [path.read_bytes().decode() for path in paths]


def test_every_policy_with_its_layout_disturbed(work):
    paths = [
        path
        for folder in ("docs", "golden", "stdlib-policies")
        for path in sorted((PROJECT / folder).rglob("*.policy"))
    ]
    errors = work.run("policyc", "fmt", "--check", *paths, status=1).stderr
    texts = [path.read_text() for path in paths if f"{path}:" not in errors]
    assert len(texts) > 100
    chance = random.Random(1)
    canonical = format_all(work, "plain", texts)
    assert format_all(work, "spaced", [respace(text, chance) for text in texts]) == canonical
    broken = [rebreak(text, chance) for text in texts]
    for before, after in zip(texts + broken, canonical + format_all(work, "broken", broken), strict=True):
        assert content(after) == content(before)


def test_the_projects_own_policies_are_formatted(work):
    folders = ["stdlib-policies", "docs/examples", "runtime"]
    assert work.run("policyc", "fmt", "--check", *(PROJECT / name for name in folders)).stdout == ""
