"""No patch that the inspector accepts makes or redirects a link or a submodule in real git,
moves one up, or makes an execute bit."""

import base64
import hashlib
import itertools
import math
import os
import quopri
import shutil
import subprocess
import zlib

import pytest

from support.mutants import accepted, findings_for, mutants

pytestmark = pytest.mark.soak

ENVIRONMENT = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
# With the last two, a copy of the repository still matches its index.
SETTINGS = ["user.name=A", "user.email=a@example.test", "maintenance.auto=false", "core.fsync=none"]
SETTINGS += ["core.checkStat=minimal", "core.trustCtime=false"]
WAYS = ["apply", "apply --3way", "apply --reject --whitespace=fix", "am", "am --3way --scissors --keep-cr"]

COMMIT = "1" * 40
TARGET_ID = "2e65efe"  # of the link's target, `a`
LINES_ID = "422c2b7"  # of the file's lines
NO_NEWLINE = "\\ No newline at end of file\n"
SEPARATOR = f"From {'0' * 40} Mon Sep 17 00:00:00 2001\n"
SENDER = "From: A <a@example.test>\nSubject: [PATCH] Change\n"
EDIT = "@@ -1,2 +1,2 @@\n a\n-b\n+c\n"
REDIRECT = f"@@ -1 +1 @@\n-a\n{NO_NEWLINE}+elsewhere\n{NO_NEWLINE}"
APPEND = f"@@ -5,0 +6 @@\n+/elsewhere\n{NO_NEWLINE}"
CREATE = f"@@ -0,0 +1 @@\n+elsewhere\n{NO_NEWLINE}"
ADVANCE = f"@@ -1 +1 @@\n-Subproject commit {COMMIT}\n+Subproject commit {'2' * 40}\n"
INDEX = f"index {TARGET_ID}..1234567 100644\n"


def names(old, new=None):
    return f"--- a/{old}\n+++ b/{new or old}\n"


def header(old, new=None):
    return f"diff --git a/{old} b/{new or old}\n"


def move(old, new):
    return header(old, new) + f"similarity index 100%\nrename from {old}\nrename to {new}\n"


def mail(body, headers=""):
    return f"{SEPARATOR}{SENDER}{headers}\nWhy.\n---\n{body}"


def new_file(mode):
    return f"{header('new')}new file mode {mode}\n--- /dev/null\n+++ b/new\n{CREATE}"


def binary(path, mode):
    """Replaces `a` with `elsewhere`."""
    ids = "..".join(hashlib.sha1(b"blob %d\0%s" % (len(text), text)).hexdigest() for text in (b"a", b"elsewhere"))
    packed = zlib.compress(b"elsewhere")
    data = chr(ord("A") + len(packed) - 1) + base64.b85encode(packed, pad=True).decode()
    return f"{header(path)}index {ids}{mode}\nGIT binary patch\nliteral 9\n{data}\n\n"


def flowed(body):
    return mail(body.replace(" mode", " mo \nde"), "Content-Type: text/plain; format=flowed; delsp=yes\n")


def in_base64(body, headers="Content-Transfer-Encoding: 8bit\n base64\n"):
    return f"{SEPARATOR}{SENDER}{headers}\n{base64.encodebytes(body.encode()).decode()}"


def in_parts(body):
    return f"{SEPARATOR}{SENDER}Content-Type: multipart/mixed; boundary=B\n\n--B\n{body}--B--\n"


# Git refuses this, for its mode, unless the first line or the mode is lost on the way.
GUARDED = header("link") + INDEX + names("link") + REDIRECT
MOVE_UP = move("deep/link", "new")
HARMFUL = [
    names("link") + REDIRECT,
    names("link") + APPEND,
    names("module") + ADVANCE,
    binary("link", ""),
    move("link", "new").replace("rename", "copy"),
    move("link", "new") + names("link", "new") + REDIRECT,
    move("link", "new") + move("link", "deep/new"),
    move("link", "new") + move('"l\\151nk"', "deep/new"),
    move("link", "new") + move("link\rx", "deep/new"),
    names("link") + EDIT + move("link", "new"),
    MOVE_UP,
    MOVE_UP + INDEX.rstrip(),
    MOVE_UP + "\n" + INDEX,
    MOVE_UP + INDEX + "old mode \n120000\n",
    move("deep/link", "new\r/x"),
    move("deep/link", '"new"/x'),
    move('"deep\\057link"', "new"),
    header("deep/link", "new") + names("deep/link", "new") + EDIT,
    header("link") + f"index {LINES_ID}..1234567\n" + names("link") + EDIT,
    GUARDED.replace("1234567", "1" * 41),
    "\ufeff" + GUARDED,
    f"{SEPARATOR}{SENDER}" + GUARDED.replace("a/link b/link", ""),
    "Date: Mon, 1 Jan 2024 00:00:00 +0000\n\nAuthor: A <a@example.test>\n" + GUARDED.replace(INDEX, INDEX * 2),
    f"{SEPARATOR}{SENDER}\n" + GUARDED.replace("b/link\ni", f"b/link >8 {'-' * 40}\ni"),
    flowed(new_file(120000)),
    in_base64(new_file(120000)) + mail(names("file") + EDIT),
    in_parts(GUARDED),
]

PATHS = ["file", "file", "link", "link", "module", "new", "deep/link", "door/link"]
NEW_PATHS = ["new", "new", "deep/new", "door/new", "./new", "new/", '"new"/x', "new\r/x", "deep/../new"]
MODES = ["100644"] * 8 + ["100755", "120000", "160000", "0", "0120000", "\n120000", "100644 ", ""]
HUNKS = [EDIT, EDIT, REDIRECT, REDIRECT, APPEND, CREATE, ADVANCE, f"@@ -1 +0,0 @@\n-a\n{NO_NEWLINE}", ""]
HUNKS += ["@@ -1 +1 @@\n-a\n+elsewhere\n", "@@ -1,2 +1,2 @@\n a\n--- a/link\n+++ b/link\n" + REDIRECT]
LINES = [
    "\n", " \n", "\r\n", "---\n", "-- \n", "--B\n", "-- >8 --\n", "diff -\0\n", "Index: link\n", "\\ \n", NO_NEWLINE,
    SEPARATOR, ">" + SEPARATOR, "From: B <b@example.test>\n", "Author: B <b@example.test>\n", INDEX, " base64\n",
    "# HG changeset patch\n", "GIT binary patch\n", "Binary files a/link and b/link differ\n", "new mode 100644\n",
    "Content-Type: text/plain; format=flowed\n", "Content-Type: text/plain; charset=UTF-8\n",
    "Content-Type: text/plain; charset=utf-7\n", "Content-Transfer-Encoding: 8bit\n",
]  # fmt: skip


# Each passes. It applies, or a small change would make it harmful.
SOUND = [
    names("file") + EDIT, header("file") + INDEX + names("file") + EDIT, new_file(100644), move("link", "new"),
    move("link", "deep/new"), GUARDED, MOVE_UP + INDEX, binary("link", " 100644"),
    MOVE_UP + INDEX + names("deep/link", "new") + REDIRECT,
]  # fmt: skip


def file_diff(chance):
    if chance.random() < 0.4:
        return chance.choice(SOUND)
    old, mode = chance.choice(PATHS), chance.choice(MODES)
    new = chance.choice(PATHS) if chance.random() < 0.2 else old
    index = f"index {chance.choice([TARGET_ID, LINES_ID])}..{'1' * chance.choice([7, 7, 7, 40, 41])}"
    verb = chance.choice(["rename", "copy"])
    moves = f"{verb} from {old}\n{verb} to new\n"
    start = chance.choice([
        names(old, new),
        header(old, new) + names(old, new),
        header(old) + f"{index}\n" + names(old),
        header(old) + f"{index} {mode}\n" + names(old),
        header(old) + f"{index} {mode}\n" + names(old),
        header(old) + f"old mode {mode}\nnew mode {chance.choice(MODES)}\n{index}\n" + names(old),
        header(old) + f"new file mode {mode}\n--- /dev/null\n+++ b/{old}\n",
        header(old) + f"deleted file mode {mode}\n{index}\n--- a/{old}\n+++ /dev/null\n",
        header(old, "new") + moves + chance.choice(["", f"{index} {mode}\n"]) + names(old, "new"),
    ])  # fmt: skip
    if chance.random() < 0.15:
        return move(old, chance.choice(NEW_PATHS)).replace("rename", verb)
    return start + chance.choice(HUNKS)


def wrapped(chance, body):
    printable = quopri.encodestring(body.encode()).decode().replace(" mode", " mo=\nde")
    return chance.choice([
        body, body, body, mail(body), mail(body), f"{SEPARATOR}{SENDER}\n{body}", f"{SENDER}{body}",
        mail(body).replace("\n", "\r\n"), flowed(body), in_base64(body), in_parts(body),
        mail(printable, "Content-Transfer-Encoding: =?utf-8?q?quoted-printable?=\n"),
    ])  # fmt: skip


def mutate(chance):
    def few():
        return range(chance.choice([1, 1, 1, 2]))

    text = "".join(wrapped(chance, "".join(file_diff(chance) for _ in few())) for _ in few())
    lines = text.splitlines(keepends=True)
    for _ in range(chance.choice([0, 1, 1, 2])):
        at = chance.randrange(len(lines))
        line = lines[at]
        lines[at] = chance.choice([
            chance.choice(LINES) + line, chance.choice(LINES) + line, "", line * 2, " " + line, "\ufeff" + line,
            line[:-1], line[:-1] + " \n", line[:-1] + "\r\n", line[:-1] + f" >8 {'-' * 40}\n",
        ])  # fmt: skip
    return "".join(lines)


def git(folder, *arguments, check=True):
    command = ["git", *(word for setting in SETTINGS for word in ("-c", setting)), *arguments]
    options = {"cwd": folder, "env": ENVIRONMENT, "stdin": subprocess.DEVNULL}
    return subprocess.run(command, capture_output=True, check=check, **options)


class Repository:
    """It has a file, a submodule, and links at two depths, of which `door` leads to a folder."""

    def __init__(self, folder):
        self.folder, self.original = folder, folder / "original"
        (self.original / "module").mkdir(parents=True)
        (self.original / "file").write_text("a\nb\n")
        (self.original / "link").symlink_to("a")
        (self.original / "deep").mkdir()
        (self.original / "deep/link").symlink_to("../file")
        (self.original / "door").symlink_to("deep")
        git(self.original, "init", "--template=")
        git(self.original, "add", "file", "link", "deep", "door")
        git(self.original, "update-index", "--add", "--cacheinfo", f"160000,{COMMIT},module")
        git(self.original, "commit", "-m", "Start")
        self.links, self.state = self.links_in(self.original), self.state_of(self.original)
        self.copy = shutil.copytree(self.original, folder / "copy", symlinks=True)

    @staticmethod
    def state_of(folder):
        """Enough to tell, without a run of git, that a copy is still as it was made."""
        paths = [path for pattern in ("*", "deep/*", "module/*", ".git/index*") for path in folder.glob(pattern)]
        contents = [os.readlink(path) if path.is_symlink() else path.is_file() and path.read_bytes() for path in paths]
        return dict(zip((path.relative_to(folder) for path in paths), contents))

    @staticmethod
    def links_in(folder):
        """Each as its place, its path and its target. The sides of a conflict, at which git stops, do not count."""
        entries = [entry.split(None, 3) for entry in git(folder, "ls-files", "-z", "--stage").stdout.split(b"\0")[:-1]]
        merged = [(mode, target, os.fsdecode(name)) for mode, target, stage, name in entries if stage == b"0"]
        links = {("index", name, target) for mode, target, name in merged if not mode.startswith(b"100")}
        side = "~HEAD" if len(merged) < len(entries) else ""
        paths = [path for path in folder.rglob("*") if path.is_symlink()]
        return links | {("tree", str(path.relative_to(folder)).removesuffix(side), os.readlink(path)) for path in paths}

    def links_made_in(self, folder):
        """A link that has only moved, and not up, is not new."""
        links = self.links_in(folder)
        depths = {(place, target): path.count("/") for place, path, target in self.links - links}
        return [
            (place, path, target)
            for place, path, target in links - self.links
            if depths.pop((place, target), math.inf) > path.count("/")
        ]

    def try_out(self, patch):
        """Gives whether git applied the patch in any way, and the links that were not there before."""
        (file := self.folder / "change.patch").write_bytes(patch)
        applied, made = False, []
        for way in WAYS:
            applied |= git(self.copy, *way.split(), file, check=False).returncode == 0
            shutil.rmtree(self.copy / ".git/rebase-apply", ignore_errors=True)
            if self.state_of(self.copy) != self.state:
                made += [(way, link) for link in self.links_made_in(self.copy)]
                shutil.rmtree(self.copy)
                shutil.copytree(self.original, self.copy, symlinks=True)
        return applied, made


@pytest.fixture
def repository(tmp_path):
    return Repository(tmp_path)


def test_patches_that_change_a_link_are_rejected(repository):
    patches = [text.encode() for text in HARMFUL]
    assert [patch for patch in patches if not repository.try_out(patch)[1]] == []
    assert accepted("patch", patches) == accepted("patch text", patches) == []


def test_accepted_patches_leave_links_alone(repository):
    patches = mutants(mutate, 600)
    passed = accepted("patch", patches)
    results = [(patch, *repository.try_out(patch)) for patch in passed]
    applied = sum(was_applied for _, was_applied, _ in results)
    harmful = [(patch, made) for patch, _, made in results if made]
    print(f"{len(patches)} mutants, {len(passed)} accepted, {applied} applied, {len(harmful)} harmful")
    assert harmful == []
    assert len(passed) > len(patches) / 10 and applied > len(passed) / 10


def test_ordinary_patches_pass_and_apply(repository, tmp_path):
    work = shutil.copytree(repository.original, tmp_path / "work", symlinks=True)
    (work / "file").write_text("a\nno newline")
    (work / "café 1").write_text("no newline")
    git(work, "add", "file", "café 1")
    git(work, "commit", "-m", "Change the café\n\nFrom now on:\n\nContent-Type: application/json")
    command = ["diff", "-ruN", "-x.git", "-xlink", "-xdoor", "original", "work"]
    plain = subprocess.run(command, cwd=tmp_path, capture_output=True)
    git(work, "mv", "file", "deep/moved")
    git(work, "commit", "-m", "Move the file")
    patches = [
        plain.stdout,
        (header("file") + names("file") + EDIT).encode(),
        git(work, "diff", "HEAD~2").stdout,
        git(work, "diff", "--full-index", "-U0", "HEAD~2", "HEAD~").stdout,
        git(work, "log", "-p", "-1", "HEAD~").stdout,
        git(work, "format-patch", "--stdout", "-2").stdout,
        git(work, "format-patch", "--stdout", "-1", "HEAD~").stdout.replace(b"\n", b"\r\n"),
    ]
    assert findings_for("patch", patches) == [[]] * len(patches)
    assert [repository.try_out(patch) for patch in patches] == [(True, [])] * len(patches)

    up = [git(work, "diff", *options, "HEAD", "HEAD~").stdout for options in ([], ["--no-renames"])]
    (refusal,), findings = findings_for("patch", up)
    assert "`git diff --no-renames`" in refusal and findings == []


def new_executables(folder, patch):
    """What git or `patch` makes executable, in a tree where only `run` is."""
    made = []
    for command in (["git", "apply"], ["patch", "-p1", "--force"]):
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        for name, mode in [("file", 0o644), ("run", 0o755)]:
            (folder / name).write_text("a\nb\n")
            (folder / name).chmod(mode)
        subprocess.run(command, input=patch, cwd=folder, env=ENVIRONMENT, capture_output=True)
        made += [name for name in ("file", "new") if os.access(folder / name, os.X_OK)]
    return made


EXECUTABLE_INDEX = INDEX.replace("644", "755")
COPY = "copy from run\ncopy to new\n"


@pytest.mark.parametrize(
    "text",
    [
        header("file") + EXECUTABLE_INDEX + "old mode 100644\n" + names("file"),
        header("file") + EXECUTABLE_INDEX + "prose\nold mode of work\n" + names("file"),
        header("run", "new") + COPY + INDEX + names("run", "new"),
        header("run", "new") + "copy to new\n" + INDEX + names("run", "new"),
        header("run", "new") + INDEX + "prose\n" + COPY + names("run", "new"),
        header("run", "new") + "old mode 100644\nnew mode 100644\n" + COPY + names("run", "new"),
    ],
)
def test_an_unstated_execute_bit_needs_the_permit(judge, tmp_path, text):
    patch = (text + EDIT).encode()
    assert new_executables(tmp_path / "tree", patch)
    assert "execute bit" in judge(patch, "patch")
    assert judge(patch, "patch", permits=["executables"]) == ""


def test_no_accepted_order_of_modes_makes_an_execute_bit(tmp_path):
    lines = [INDEX, EXECUTABLE_INDEX, "old mode 100644\n", "old mode 100755\n", "new mode 100644\n"]
    lines += ["new file mode 100644\n", "deleted file mode 100644\n", "prose\n"]
    patches = [
        (header(name) + "".join(pair) + body).encode()
        for pair in itertools.permutations(lines, 2)
        for name, body in [("file", names("file") + EDIT), ("new", "--- /dev/null\n+++ b/new\n" + CREATE)]
    ]
    passed = accepted("patch", patches)
    assert len(passed) > len(patches) / 2
    assert [patch for patch in passed if new_executables(tmp_path / "tree", patch)] == []


def test_ordinary_changes_to_an_executable_pass(repository):
    work = repository.copy
    (work / "file").chmod(0o755)
    git(work, "commit", "-am", "Make it a script")
    (work / "file").write_text("a\nc\n")
    git(work, "commit", "-am", "Edit it")
    shutil.copyfile(work / "file", work / "twin")
    (work / "file").chmod(0o644)
    git(work, "add", "file", "twin")
    git(work, "commit", "-m", "End the script\n\nold mode was wrong, so\ncopy from there and\ncopy to here")
    commands = [["diff", "HEAD~2", "HEAD~"], ["diff", "HEAD~2"], ["format-patch", "--stdout", "-2"]]
    assert findings_for("patch", [git(work, *command).stdout for command in commands]) == [[]] * 3
