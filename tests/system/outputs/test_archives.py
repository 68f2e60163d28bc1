"""What type a file has, what an archive may hold, and what becomes of a job that leaves worse."""

import bz2
import gzip
import json
import lzma
import struct
import subprocess
import tarfile
import zipfile
from pathlib import Path

import pytest

from support.inspecting import MIB, contract, inspect, tar_of, workbook, zip_of

ELF = Path("/usr/bin/true").read_bytes()
WINDOWS = b"MZ" + bytes(58) + struct.pack("<I", 64) + b"PE\0\0" + bytes(20)
ACTIVE = b"<!DOCTYPE html><html><body><script>alert(1)</script></body></html>"
PASSIVE = b"<!DOCTYPE html><html><body><p>A report</p></body></html>"
FORMULA = b"name,total\nx,=SUM(A1)\n"
TABLE = b"name,total\nx,-5\n"
RULES = 'rule leaked { strings: $a = "CONFIDENTIAL" condition: $a }'


both_formats = pytest.mark.parametrize("kind, pack", [("zip", zip_of), ("tar", tar_of)])


@pytest.mark.parametrize(
    "types, bad, said, twin",
    [
        ("text csv", PASSIVE, "its content is html", TABLE),
        ("text", PASSIVE, "its content is html", b"plain"),
        ("text csv", FORMULA, "formula", TABLE),
        ("html csv", FORMULA, "formula", TABLE),
        ("text", zip_of(("a", b"1")), "its content is zip", b"PK"),
        ("zip", tar_of(("a", b"1")), "its content is tar", zip_of()),
        ("tar", gzip.compress(b"plain"), "compressed data", tar_of()),
        ("text", ELF, "it is not text", b"#!/bin/sh\n"),
        ("binary", ACTIVE, "script", PASSIVE),
        ("binary", FORMULA, "formula", TABLE),
        ("binary", gzip.compress(ELF), "ELF", gzip.compress(b"\0\1")),
        ("binary", gzip.compress(gzip.compress(b"a")), "more than once", gzip.compress(b"")),
        ("binary", zip_of(("../a", b"1")), '".."', zip_of(("a", b"1"))),
        ("binary", b"\0\1" + zip_of(("a", b"1")), "data before", b"\0\1"),
        ("binary", b"7z\xbc\xaf\x27\x1c\0\4", "cannot be inspected", b"7z"),
        ("binary", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "OLE", b"\xd0\xcf"),
        ("jsonl", b'1\n{"a":1,"a":2}\n', "line 2", b"\xef\xbb\xbf1\r\n{}\r\n"),
        ("jsonl", b"1\n\n2\n", "line 2", b""),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_content_decides_the_type(judge, types, bad, said, twin):
    assert said in judge(bad, types)
    assert judge(twin, types) == ""


def test_a_wider_type_does_not_excuse_a_schema(judge):
    schema = '{"type": "integer"}'
    assert "expected" in judge(b'"a"', "text json", schema=schema)
    assert "line 2" in judge(b'1\n"a"\n', "text jsonl", schema=schema)
    assert judge(b"1\n2\n", "text jsonl", schema=schema) == ""


def test_a_name_can_only_add_a_check(judge):
    assert "formula" in judge(b"=SUM(A1)\n", "text", name="a.CSV")
    assert judge(b"=SUM(A1)\n", "text", name="a.txt") == ""
    assert judge(b"{}", "json", name="a.png") == ""


@pytest.mark.parametrize(
    "program", [ELF, WINDOWS, b"\xcf\xfa\xed\xfe\7", b"\xca\xfe\xba\xbe\0", b"\0asm\1", b"#!/bin/sh\n"], ids=len
)
def test_executables_need_a_permit(judge, program):
    for content, types in [(program, "binary"), (zip_of(("a", program)), "zip")]:
        assert "permit = [executables]" in judge(content, types)
        assert judge(content, types, permits=["executables"]) == ""


def test_an_execute_bit_stays_only_if_every_contract_permits_it(tmp_path):
    (tmp_path / "a").write_text("a")
    permitting = contract("binary", permits=["executables"])

    def stays(*contracts):
        return inspect(tmp_path, *contracts)["files"][0].get("executable", False)

    assert not stays(permitting)
    (tmp_path / "a").chmod(0o755)
    assert stays(permitting)
    assert not stays(permitting, {**contract("binary"), "name": "other"})


@pytest.mark.parametrize(
    "command",
    [
        "zip -qr ../made . && cat ../made.zip",
        "zip -qr -fz ../made . && cat ../made.zip",
        "zip -qr - . | cat",
        "/usr/bin/python3 -m zipfile -c ../made * && cat ../made",
        "/usr/bin/python3 -m tarfile -c ../made.tar.gz * && cat ../made.tar.gz",
        "git init -q && git add . && git archive --format=zip $(git write-tree)",
        "git init -q && git add . && git archive --format=tar $(git write-tree)",
        *(f"tar -c {option} ." for option in ("", "-z", "-j", "-J", "--zstd", "--format=pax", "--format=v7")),
    ],
)
def test_archives_by_common_tools_pass(judge, tmp_path, command):
    tree = tmp_path / "tree"
    (tree / "résumé 日本").mkdir(parents=True)
    (tree / "résumé 日本/é.csv").write_bytes(TABLE * 20_000)
    (tree / "notes.md").write_text("- one\n- two, three\n")
    (tree / "empty").touch()
    made = subprocess.run(command, shell=True, cwd=tree, check=True, capture_output=True).stdout
    assert judge(made, "zip tar") == ""
    assert "`expanded`" in judge(made, "zip tar", expanded=1000)


@both_formats
@pytest.mark.filterwarnings("ignore:Duplicate name")
@pytest.mark.parametrize(
    "names, said",
    [
        (["/a"], "absolute"),
        (["C:a"], "absolute"),
        (["a/../../b"], '".."'),
        (["a/.. /b"], '".. "'),
        (["..\\a"], "backslash"),
        (["-rf"], "dash"),
        (["a\x1b"], "control"),
        (["é\u202e"], "invisible"),
        (["a", "a"], "twice"),
        (["a", "A"], "collides"),
        (["\u00e9", "e\u0301"], "collides"),
        (["a", "a.b", "a/b"], "both a file and a folder"),
    ],
)
def test_members_are_plainly_named(judge, kind, pack, names, said):
    assert said in judge(pack(*((name, b"1") for name in names)), kind)


@pytest.mark.parametrize(
    "content, said",
    [
        (tar_of(("a", b""), type=tarfile.SYMTYPE, linkname="b"), "symbolic link"),
        (tar_of(("a", b""), type=tarfile.LNKTYPE, linkname="b"), "hard link"),
        (tar_of(("a", b""), type=tarfile.CHRTYPE), "device"),
        (tar_of(("a", b""), type=tarfile.FIFOTYPE), "FIFO"),
        (tar_of(("a", b""), mode=0o4755), "set-id"),
        (tar_of(("a", b""), pax_headers={"SCHILY.xattr.security.capability": "x"}), "extended attribute"),
        (zip_of(("a", b"b", 0o120777)), "symbolic link"),
        (zip_of(("a", b"b", 0o102755)), "set-id"),
        (zip_of(("a/", b"hidden")), "folder with content"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_members_are_regular(judge, content, said):
    assert said in judge(content, "zip tar")


def test_encrypted_members_are_rejected(judge, tmp_path):
    (tmp_path / "a").write_text("a")
    subprocess.run(["zip", "-q", "-P", "word", "a.zip", "a"], cwd=tmp_path, check=True)
    assert "encrypted" in judge((tmp_path / "a.zip").read_bytes(), "zip")


@both_formats
def test_members_obey_the_content_rules(judge, kind, pack):
    for name, content, permit in [("a", ACTIVE, "active_content"), ("a", FORMULA, "formulas"), ("a.tsv", b"=A1", "formulas")]:
        assert f"member {name}: " in judge(pack((name, content)), kind)
        assert judge(pack((name, content)), kind, permits=[permit]) == ""


@both_formats
def test_limits_count_across_nested_archives(judge, kind, pack):
    inner = pack(("a", b"x" * 1000), ("b", b""))
    outer = pack(("one", inner), ("two", inner))
    exact = {"depth": 2, "entries": 6, "expanded": 2 * (len(inner) + 1000)}
    assert judge(outer, kind, **exact) == ""
    for limit, value in exact.items():
        assert f"`{limit}`" in judge(outer, kind, **{**exact, limit: value - 1})


def test_a_zip_has_one_reading(judge):
    good = zip_of(("name", b"content"), method=zipfile.ZIP_STORED)
    assert judge(good, "zip") == ""
    assert "disagree" in judge(good.replace(b"name", b"evil", 1), "zip")
    assert "data before" in judge(b"x" + good, "zip")
    assert "data after" in judge(good + b"x", "zip")
    assert "CRC" in judge(good.replace(b"content", b"changed"), "zip")
    assert "no central directory" in judge(good[:-30], "zip")


def test_nothing_hides_after_a_tar(judge):
    good = tar_of(("a", b"1"))
    assert "after the end" in judge(good + tar_of(("../b", b"1")), "tar")
    assert "after the compressed stream" in judge(gzip.compress(good) + b"hidden", "tar")
    assert "damaged" in judge(gzip.compress(good)[:40], "tar")


def test_a_global_tar_header_may_only_comment(judge):
    def under(headers):
        return tarfile.TarInfo.create_pax_global_header(headers) + tar_of(("a", b"1"))

    assert judge(under({"comment": "a"}), "tar") == ""
    assert "global header" in judge(under({"path": "../a"}), "tar")
    assert "global header" in judge(under({"comment": "a", "path": "../a"}), "tar")


def zstd(content):
    return subprocess.run(["zstd", "-c"], input=content, capture_output=True, check=True).stdout


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress, zstd])
def test_a_thousandfold_bomb_is_rejected_in_100_megabytes(judge, compress):
    def header(size):
        entry = tarfile.TarInfo("zeros")
        entry.size = size
        return compress(entry.tobuf(tarfile.GNU_FORMAT))

    zeros = compress(bytes(MIB)) * 1000
    limits = {"expanded": MIB, "memory": 97_000}
    assert "`expanded`" in judge(header(1000 * MIB) + zeros, "tar", **limits)
    assert "padding" in judge(header(0) + zeros, "tar", **limits)
    assert "`expanded`" in judge(zeros, "tar binary", **limits)


def test_a_zip_that_understates_its_size_gains_nothing(judge):
    honest = zip_of(("zeros", bytes(10 * MIB)))
    lying = honest.replace(struct.pack("<I", 10 * MIB), struct.pack("<I", 10))
    assert "`expanded`" in judge(honest, "zip", expanded=10_000, memory=97_000)
    assert "`expanded`" in judge(lying, "zip", expanded=10_000, memory=97_000)
    assert "not the declared 10 bytes" in judge(lying, "zip")


@pytest.mark.parametrize("types", ["tar", "binary zip"])
def test_an_empty_tar_expands_to_nothing(judge, types):
    for content in (tar_of(), gzip.compress(tar_of()), lzma.compress(bytes(1024))):
        assert judge(content, types, expanded=1) == ""
    assert "`expanded`" in judge(gzip.compress(bytes(20_480)), types, expanded=1)


def test_a_workbook_has_its_own_type_and_needs_a_permit_for_formulas(judge):
    assert judge(workbook(), "xlsx") == ""
    assert "its content is xlsx" in judge(workbook(), "zip")
    assert "its content is zip" in judge(zip_of(("a", b"1")), "xlsx")
    assert "cell formula" in judge(workbook('=A1&"|"'), "xlsx")
    assert "cell formula" in judge(workbook('=A1&"|"'), "binary")
    assert judge(workbook('=A1&"|"'), "xlsx", permits=["formulas"]) == ""


@pytest.mark.parametrize(
    "cell, parts, said",
    [
        (5, [("xl/vbaProject.bin", "x")], "macros"),
        (5, [("xl/a.rels", '<Relationship Type="x/vbaProject" Target="b"/>')], "macros"),
        (5, [("xl/activeX/activeX1.xml", "<a/>")], "ActiveX"),
        (5, [("xl/embeddings/a.bin", "x")], "OLE"),
        (5, [("xl/a.rels", '<Relationship Type="x/image" Target="//b/c" TargetMode="External"/>')], "external link"),
        (5, [("xl/a.dat", "<a><connection/></a>")], "data connection"),
        ("=cmd|'/c calc'!A0", [], "DDE"),
        ('=WEBSERVICE("https://example.com")', [], "fetches"),
    ],
)
def test_active_workbooks_need_a_permit(judge, cell, parts, said):
    book = workbook(cell, *parts)
    assert said in judge(book, "xlsx", permits=["formulas"])
    assert judge(book, "xlsx", permits=["formulas", "active_content"]) == ""


def test_scan_rules_see_files_and_members(judge):
    assert "scan rule leaked" in judge(b"a CONFIDENTIAL b", "text", scan=RULES)
    assert "member a: it matches the scan rule leaked" in judge(zip_of(("a", b"CONFIDENTIAL" * 9)), "zip", scan=RULES)
    assert judge(b"public", "text", scan="\ufeff" + RULES + "\r\n") == ""
    assert "cannot be scanned" in judge(b"a" * 1_100_000, "text", scan='rule r { strings: $a = "aaaa" condition: #a == 1 }')


@pytest.mark.parametrize(
    "rules, said",
    [
        ('include "other.yar"\n' + RULES, "includes are disabled"),
        ('import "magic"\n' + RULES, '"magic" is not available'),
        ("\nrule {", "line 2"),
        ("private " + RULES, "no rule"),
        (RULES + "\0", "NUL"),
    ],
)
def test_rules_that_cannot_run_reject_everything(judge, rules, said):
    assert said in judge(b"public", "text", scan=rules)


ANY = """
output all {
  path = "**/*"; type = [text, html, zip, tar]; count = 1..20
  size = 1MiB; total = 20MiB; expanded = 1MiB; scan = "rules.yar"
}
"""
JOB = f"""
import os, socket, tarfile, zipfile
os.chdir("/out")
def write(name, content=b"plain"):
    with open(name, "wb") as file: file.write(content)
def pack(name, size):
    with zipfile.ZipFile(name, "w", zipfile.ZIP_DEFLATED) as archive: archive.writestr("é", bytes(size))
write("plain")
"""
HOSTILE = f"""
os.symlink("plain", "link")
write("one"); os.link("one", "hard")
os.mkfifo("fifo")
socket.socket(socket.AF_UNIX).bind("socket")
write("-rf"); write("a\\nb"); write("Case"); write("case")
write("sparse"); os.truncate("sparse", 2 << 20)
pack("bomb", 20 << 20)
write("page", {ACTIVE})
write("scanned", b"CONFIDENTIAL")
"""
HARMLESS = f"""
for name in ["link", "one", "hard", "fifo", "socket", "r-f", "a b", "Case", "café", "scanned"]: write(name)
write("sparse", b"a" * (1 << 20))
pack("bomb", 1 << 20)
write("page", {PASSIVE})
for compression in ["gz", "bz2", "xz"]:
    with tarfile.open(compression, "w:" + compression) as archive: archive.add("café")
"""
SPECIAL_FILES = "syscalls { allow [mknodat, symlink, symlinkat, link, linkat, bind]; allow socket if domain == AF_UNIX }"


@pytest.mark.boundaries
def test_a_job_that_leaves_hostile_files_exports_nothing(host, boundary):
    host.work.write("rules.yar", 'import "hash"\nimport "pe"\n' + RULES)
    body = ANY + SPECIAL_FILES
    outcome = host.python(JOB + HOSTILE, body, status=123)
    assert (outcome.verdicts, outcome.exported) == ("pass pass fail skipped", [])

    (index,) = host.work.home.glob("quarantine/*/index.json")
    held = {entry["path"]: " ".join(entry.get("findings", [])) for entry in json.loads(index.read_text())["files"]}
    reasons = {
        "link": "symbolic link", "hard": "hard link", "fifo": "FIFO", "socket": "socket", "-rf": "dash",
        "a\\nb": "control character", "case": "collides", "sparse": "`size`", "bomb": "`expanded`",
        "page": "script", "scanned": "scan rule leaked",
    }  # fmt: skip
    if not boundary.shares_special_files:
        # It keeps these to itself, and they vanish with the job.
        assert not {"/out/fifo", "/out/socket"} & set(held)
        del reasons["fifo"], reasons["socket"]
    for name, reason in reasons.items():
        assert reason in held[f"/out/{name}"]

    twin = host.python(JOB + HARMLESS, body)
    assert len(twin.exported) == 17
