"""An installation works wherever it is moved to, and a mismatched ANTLR is refused."""

import json
import re
import subprocess
import tempfile
from pathlib import Path

import pytest

from support.harness import BUILD, PROJECT
from support.manual import blocks, help_pages

COMMANDS = ["policyc", "policyrun", "policygate"]


@pytest.fixture(scope="module")
def prefix():
    with tempfile.TemporaryDirectory(prefix="policyc-installed-") as folder:
        first = Path(folder, "first")
        subprocess.run(["cmake", "--install", BUILD, "--prefix", first], check=True, capture_output=True)
        yield first.rename(Path(folder, "moved here"))


@pytest.fixture
def user(work, prefix):
    """A workspace whose PATH has only symbolic links to the installed commands."""
    links = work.path / "links"
    links.mkdir()
    for command in COMMANDS:
        (links / command).symlink_to(prefix / "bin" / command)
    work.environment.update(PATH=f"{links}:/usr/bin:/bin", prefix=str(prefix))
    return work


def test_the_manual_s_example(user):
    (script,) = blocks(PROJECT / "docs/install.md", "sh")
    assert json.loads(user.run("sh", "-e", "-c", script).stdout)["total_rows"] == 7


def test_the_gateway_s_init(user, prefix):
    entry = json.loads(user.run("policygate", "init", "gateway").stdout)
    assert entry["mcpServers"]["policygate"]["command"] == str(prefix / "bin/policygate")
    assert "python" in user.run("policyc", "show", "gateway/python.bundle").stdout


def test_every_program_and_helper_is_installed(prefix):
    for folder in ("bin", "libexec/policyc"):
        assert {path.name for path in (prefix / folder).iterdir()} == {path.name for path in (BUILD / folder).iterdir()}
    assert list(prefix.rglob("policygate.service")) == [prefix / "lib/systemd/system/policygate.service"]


def test_the_manual_names_every_shared_library(user, prefix):
    programs = [*(prefix / "bin").iterdir(), *(prefix / "libexec/policyc").glob("policyc-*")]
    dynamic = user.run("readelf", "--dynamic", *programs).stdout
    assert "PATH)" not in dynamic
    needed = set(re.findall(r"Shared library: \[(lib.*)\]", dynamic))
    assert needed == set(re.findall(r"`(lib[\w+]*\.so\.\d)`", (PROJECT / "docs/install.md").read_text()))


@pytest.mark.parametrize("command", COMMANDS)
def test_the_man_page_has_all_the_help(user, prefix, command):
    # man finds the pages from the PATH, as it would for a user of the tarball.
    user.environment.update(PATH=f"{prefix}/bin:/usr/bin:/bin", MANWIDTH="300")
    shown = user.run("man", "--warnings", command)
    assert shown.stderr == ""
    page = " ".join(shown.stdout.replace(", -", ",-").split())
    for text in help_pages(user, command).values():
        for line in text.replace("`", "").replace(", -", ",-").splitlines():
            if not re.fullmatch(r"\w+:", line):
                assert " ".join(line.removeprefix("Usage:").split()) in page


@pytest.mark.parametrize("command", COMMANDS)
def test_completions_are_where_the_shells_look(user, prefix, command):
    places = {
        "bash": f"bash-completion/completions/{command}",
        "zsh": f"zsh/site-functions/_{command}",
        "fish": f"fish/vendor_completions.d/{command}.fish",
    }
    for shell, place in places.items():
        assert (prefix / "share" / place).read_text() == user.run(command, "completion", shell).stdout


def test_each_static_library_has_its_notice(user, prefix):
    notices = prefix / "share/doc/policyc/third-party"
    rows = [line.split() for line in (notices / "README").read_text().partition("\n\n")[2].splitlines()]
    links = user.run("ninja", "-C", BUILD, "-t", "commands", "all").stdout
    linked = set(re.findall(r" /\S*/(lib[\w+-]*\.a)\b", links))
    assert "libyara.a" in linked
    assert linked | {"libc.a", "libseccomp.a", "nlohmann/json.hpp"} <= {row[0] for row in rows}
    assert [row for row in rows if not list((notices / row[-1]).glob("*"))] == []
    assert "GNU LESSER GENERAL PUBLIC LICENSE" in (notices / "common-licenses/LGPL-2.1").read_text()


def test_each_header_with_a_notice_is_used(user, prefix):
    """Otherwise a package could be made only where a library that the build does not need is installed."""
    rows = (prefix / "share/doc/policyc/third-party/README").read_text().partition("\n\n")[2]
    folders = re.findall(r"(?m)^(\w+)/\S+\.h(?:pp)? ", rows)
    assert "fmt" in folders
    for folder in folders:
        user.run("grep", "-rqF", f"#include <{folder}/", PROJECT / "compiler", PROJECT / "runtime")


def before_packing(work, library_line, status):
    work.write("stage/share/doc/policyc/third-party/README", library_line)
    (work.path / "stage/share").chmod(0o700)
    staged = f"-DCPACK_TEMPORARY_DIRECTORY={work.path}/stage"
    return work.run("cmake", staged, "-P", PROJECT / ".cmake/before_packing.cmake", status=status)


def test_no_package_is_made_without_a_notice(work):
    assert "libsome.a" in before_packing(work, "libsome.a  not from a Debian package  no notice found\n", 1).stderr


def test_a_package_does_not_keep_its_builder_s_umask(work):
    before_packing(work, "libsome.a  some 1.0  some/\n", 0)
    assert (work.path / "stage/share").stat().st_mode & 0o777 == 0o755


@pytest.mark.parametrize(
    "banner, runtime_minor, complaint",
    [
        ("ANTLR Parser Generator  Version 4.13.2", 13, None),
        ("ANTLR Parser Generator  Version 4.7.2", 13, "(older than 4.10) does not match the runtime"),
        ("ANTLR Parser Generator  Version 4.13.1", None, "(4.13) does not match the runtime"),
        ("ANTLR Parser Generator  Version 4.12.0", 13, "(4.12) does not match the runtime"),
        ("java: not found", 13, "Is Java installed?"),
    ],
)
def test_the_antlr_tool_must_match_its_runtime(work, banner, runtime_minor, complaint):
    work.write("antlr/bin/antlr4", f"#!/bin/sh\necho '{banner}'\n").chmod(0o755)
    work.write("antlr/lib/libantlr4-runtime.a", "")
    work.write("antlr/include/antlr4-runtime/antlr4-runtime.h", "")
    if runtime_minor:
        work.write("antlr/include/antlr4-runtime/Version.h", f"#define ANTLRCPP_VERSION_MINOR {runtime_minor}\n")
    configure = ["cmake", "-S", PROJECT, "-B", "build", "-G", "Ninja", f"-DANTLR_ROOT={work.path}/antlr"]
    result = work.run(*configure, status=1 if complaint else 0)
    if complaint:
        assert complaint in " ".join(result.stderr.split())
    else:
        assert f"{work.path}/antlr/bin/antlr4" in (work.path / "build/build.ninja").read_text()
