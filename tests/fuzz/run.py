"""Runs each fuzzer for a fixed number of inputs from a fixed seed: run.py BUILD_FOLDER [SEED [TIMES]]

TIMES multiplies the number of inputs. An input that fails is kept in BUILD_FOLDER/findings.
"""

import base64
import gzip
import json
import os
import re
import struct
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import document_seeds

PROJECT = Path(__file__).resolve().parents[2]
LONGEST_INPUT = 32 << 10
# These take the solver or the expander to its limit, which is too slow to repeat.
SLOW_POLICIES = {"syscall-undecided", "filter-too-long", "expansion-limit", "compiler-limit"}


def contents(*patterns):
    paths = [path for pattern in patterns for path in sorted(PROJECT.glob(pattern))]
    return [path.read_bytes() for path in paths if path.stem not in SLOW_POLICIES]


def payloads(name):
    return [base64.b64decode(json.loads(text)["payload"]) for text in contents(f"golden/formats/*/{name}")]


def policies():
    return contents("golden/**/*.policy", "docs/examples/**/*.policy", "stdlib-policies/*.policy")


def patterns():
    quoted = sorted({text for policy in policies() for text in re.findall(rb'"([^"\n]*\*[^"\n]*)"', policy)})
    return [pattern + b"\n" + pattern.replace(b"**", b"a/b").replace(b"*", b"ab") for pattern in quoted]


def schemas():
    values = b', {"a": [1, 2.5, "x"], "rows": 3}, [{"name": "x"}, null, true], "text", 7]'
    files = contents("golden/**/*.schema.json", "docs/examples/**/*.schema.json", "tests/fuzz/*.schema.json")
    return [b"[" + text + values for text in files]


def urls():
    targets = [b"https://A.test/@s%2fn/b;v=1/?q[]=1&r#f", b"http://192.0.2.1:81/a/%252e", b"http://[::ffff:a00:1]/a"]
    others = [b"/a/**", b"/@s%2F*/", b"../c?d", b"//b.test", b"*.a.test", b"10.0.0.0/8", b"2002:a00::/24"]
    return [target + b"\n" + other for target in targets for other in others]


def messages():
    return [
        b"POST /a?b HTTP/1.1\r\nHost: a.test\r\nConnection: x\r\nX: 1\r\nContent-Length: 2\r\n\r\nabGET",
        b"PUT http://a.test/ HTTP/1.1\r\nHost: a.test\r\nTransfer-Encoding: chunked\r\n\r\n1;e\r\na\r\n0\r\nT: 1\r\n\r\n",
        b"\0\1\1\0\0\1\0\0\0\0\0\0\1a\4test\0\0\1\0\1",
    ]


def responses():
    text, chunked = b"a s3cr3t-value b", b"HTTP/1.1 200\r\nTransfer-Encoding: chunked\r\n\r\n"
    heads = [b"HTTP/1.1 200 OK\nContent-Length: 2, 2\nA : b\n c\n\n", b'HTTP/1.0 206 Part\r\nETag: "a"\r\n\r\n']
    packed = [b"HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\n\r\n" + gzip.compress(body, mtime=0) for body in (text, b"ab")]
    return [*(head + text for head in heads), *packed, chunked + b"10 ;a\r\n" + text + b"\r\n0\r\nT: 1\r\n\r\n"]


def frames():
    fragments = b"\x01\x06a s3cr\x89\x01p\x00\x00\x80\x0a3t-value b\x88\x05\x03\xe8bye"
    return [fragments, b"\x82\x7e\x00\x80" + b"s3cr3t-value abc" * 8, b"\x81\x85\x37\xfa\x21\x3d\x7f\x9f\x4d\x51\x58\x8a\x80abcd"]


def mcp_lines():
    meta = {"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}}
    requests = {"initialize": {"protocolVersion": "2025-11-25"}, "server/discover": {"_meta": meta}, "ping": {"a": ['"]']}}
    messages = [{"jsonrpc": "2.0", "method": name, "params": params, "id": 1} for name, params in requests.items()]
    return [json.dumps(message).encode() + b"\n" for message in [*messages, messages]]


def records():
    return [line for log in contents("golden/formats/*/home/evidence/log.jsonl") for line in log.splitlines()]


def json_texts():
    numbers = b"[0, -0, 1e2, 100, 0.1, 0.10000000000000001, 9007199254740993, 18446744073709551616, -1E-400, 1.5e+308]"
    return [numbers, b'{"b": [true, null, {}], "a": "\\ud83d\\ude00\\n\xc3\xa9", "": [[]]}', b'\xef\xbb\xbf "a"\r\n']


def layers():
    """See layer_fuzzer.cpp for the lines."""
    scripts = [
        "5 usr/lib\n2 lib usr/lib\n0 lib/a text\n1 b lib/a\n6 pipe\n1 c pipe\n\n0 lib/.wh.a\n0 usr/.wh..wh..opq\n5 b",
        "2 up ../outside\n0 up/file new\n\n0 up/.wh.file\n\n1 same up/file",
        "2 a ..\n2 b a/outside\n2 c /b/file\n\n0 b/.wh..wh..opq\n0 c new\n5 a/outside/more\n1 d ../outside/file",
        "0 a/b/c text\n2 loop loop\n\n0 a text\n\n0 a/b text\n0 loop/a",
    ]
    return [script.encode() for script in scripts] + document_seeds.archives()[3:]


def images():
    def blob(number, kind, **more):
        return {"mediaType": f"application/vnd.oci.image.{kind}", "digest": f"digest {number}", "size": f"size {number}", **more}

    platform = {"os": "linux", "architecture": "architecture"}
    config = {**platform, "rootfs": {"diff_ids": ["digest 0"]}}
    manifest = {"config": blob(1, "config.v1+json"), "layers": [blob(0, "layer.v1.tar")]}
    index = {"manifests": [blob(1, "unknown"), blob(2, "manifest.v1+json", platform=platform)]}
    named = {"manifests": [blob(3, "index.v1+json", annotations={"org.opencontainers.image.ref.name": "a:1"})]}
    saved = [{"Config": "path 1", "RepoTags": ["a:1"], "Layers": ["path 0"]}]
    return [json.dumps(each).encode() for each in ([config, manifest, index], [config, manifest, index, named], [config, saved])]


def secrets():
    texts = [b"a log line %41 \\u0041 \\\\ c2VjcmV0\r\n" * 2, b"QUJD" * 19 + b"\n" + b"QUJD" * 19 + b"\n"]
    return [secret + b"\n" + text for secret in (b"sk-Live_0123456789", b'p%41ss "w\\/d+\xc3\xa9', b"a" * 8) for text in texts]


def packets():
    def packet(signal, value, text):
        return struct.pack("=ii", signal, value) + text + b"\n"

    every = [packet(signal, 9, b"12") + packet(signal, 256, bytes(64)) + packet(signal, 0, b"a \x1b") for signal in range(32)]
    return every + [b"".join(packet(signal, 0, b"%d" % number) for number in range(110)) for signal in range(6, 15)]


def changed_files():
    link = b'diff --git "a/a b/c" "b/a b/c"\nnew file mode 120000\n--- /dev/null\n+++ "b/a b/c"\n@@ -0,0 +1 @@\n+../d\n'
    index = b"DIRC" + struct.pack(">II", 2, 1) + bytes(60) + b"\0\1a\0" + b"link" + struct.pack(">I", 40) + b"\1" * 20 + bytes(40)
    binary = b"diff --git a/a b/a\nGIT binary patch\nliteral 0\nHcmV?d00001\n\n"
    return [b"a\nb\r\nc\nb\n\fb\r\nc\nd\nb", b"\0a\f\0b", link + b"\\ No newline at end of file\n", index, binary]


def processes():
    maps = b"10-20 r-xp 00000000 00:2a 3  /usr/bin/sort\n20-30 rw-s 00001000 00:2a 4  /out/a b (deleted)"
    parts = [b"sort\0-o\0", b"Name:\tsort\nState:\tZ (zombie)\nThreads:\t1\n", b"a/b", maps, b"pos:\t0\nflags:\t0100000\n"]
    return [b"\f".join(parts), b"\f".join(parts).replace(b" (deleted)", b"")]


def registry_texts():
    link, digest = "../../f/bolt-1.0-py3-none-any.whl", "ab" * 32
    events = [{"introduced": "0"}, {"fixed": "1.0.0-rc.1"}, {"introduced": "2.x"}, {"last_affected": "3.0.0"}]
    affected = {"package": {"ecosystem": "npm", "name": "bolt"}, "ranges": [{"type": "SEMVER", "events": events}], "versions": ["4.0.0"]}
    score = {"score": "CVSS:3.1/AV:N/AC:L/PR:N/UI:R/S:C/C:L/I:L/A:N"}
    documents = [
        {"name": "bolt", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": {"dist": {"shasum": "ab" * 20}}, "0.9.0": {}}},
        {"files": [{"url": link, "hashes": {"sha256": digest}, "upload-time": "2024-01-02T03:04:05.6Z", "yanked": "<"}]},
        {"id": "A-1", "modified": "2024-01-02T03:04:05Z", "affected": [affected], "severity": [score]},
    ]
    page = f'<!-- x --><a href="{link}#sha256={digest}" data-requires-python="&gt;=3">a</a>'
    return [text.encode() for text in (*map(json.dumps, documents), page, "pkg:npm/%40a/b@1.0.0", "1!2.0rc1.post2.dev3+x")]


def guest_frames():
    """See runtime/sandbox/microvm/link/tunnel.h, and <linux/fuse.h> for the operations."""

    def frame(kind, number=0, data=b""):
        return struct.pack("=III", kind, number, len(data)) + data

    def request(operation, node, data):
        return frame(9, 0, struct.pack("=IIQQ16x", 0, operation, 1, node) + data)

    opened = request(1, 1, b"folder\0") + request(1, 2, b"file\0") + request(14, 3, struct.pack("=II", 2, 0))
    transfer = struct.pack("=QQI20x", 1, 0, 4)
    return [
        frame(5) + frame(8) + frame(0, 1, b"printed") + frame(1, 1) + frame(3, 0, bytes(8)) + frame(2, 2) + frame(0, 4, bytes(8)) + frame(6, 9, bytes(4)),
        opened + request(15, 3, transfer) + request(16, 3, transfer + b"more") + request(10, 2, b"file\0") + request(3, 3, bytes(16)),
        opened + request(12, 2, struct.pack("=Q", 1) + b"file\0moved\0") + request(13, 2, struct.pack("=Q", 3) + b"again\0") + request(2, 3, bytes(8)),
        request(6, 1, b"link\0../outside\0") + request(4, 2, struct.pack("=I", 0x39) + bytes(84)) + request(14, 2, struct.pack("=II", 0o1001, 0)),
        request(27, 1, bytes(8)) + request(28, 1, struct.pack("=QQI20x", 1, 0, 4096)) + request(9, 1, bytes(8) + b"new\0") + request(17, 1, b""),
    ]


def printed_errors():
    return [
        b"Traceback:\n  open(p, 'w')\nFileNotFoundError: [Errno 2] No such file or directory: '/srv/a b.csv'\n",
        b"sh: 1: cannot create x: Read-only file system\nsh: 2: ./run.sh: Permission denied\n\fcd /in/data",
        b"\x1b[31mcat: \xe2\x80\x98/in/data/a.json\xe2\x80\x99: No such file or directory\r\nsh: 1: awk: not found\n",
        b"fatal: unable to access 'https://a.test/r.git/': Could not resolve host: a.test\n",
        b"Error: unable to open database file\nOSError: out of pty devices\nnice: Operation not permitted\n\ffile:/in/data/wal.db?a",
    ]


# For each fuzzer, the number of inputs to try and the first of them. The slowest comes first.
FUZZERS = {
    "policy": (2000, policies()),
    "content": (3000, document_seeds.outputs()),
    "archive": (3000, document_seeds.archives()),
    "bundle": (1000, payloads("job.bundle") + contents("golden/bundle/*.expected")),
    "causes": (1000, printed_errors()),
    "differ": (1000, changed_files()),
    "envelope": (2000, contents("golden/formats/*/job.*", "golden/formats/*/receipt.json")),
    "guest": (2000, guest_frames()),
    "image": (500, images()),
    "json": (3000, json_texts()),
    "launcher": (1000, packets()),
    "step_output": (2000, [b"otok-4f\no9c2e71\neoops\nrt00000002[]e0000000ctok-4f9c2e71\nrp0000000\nr1xd00000000"]),
    "layer": (1000, layers()),
    "mcp": (5000, mcp_lines()),
    "message": (10000, messages()),
    "office": (2000, document_seeds.office_parts()),
    "packages": (3000, registry_texts()),
    "pattern": (20000, patterns()),
    "ignore": (4000, patterns() + [b"[!a-c[:digit:]]?/\n!\\#a \r\nd/e"]),
    "parcel": (1000, [b"parcel 1\nd 1 0 0\nal 3 13 0\na/l../../outsidex 3 2 9\na/fhif 8 0 0\na/l/fileend\n"]),
    "pdf": (1000, document_seeds.pdfs()),
    "receipt": (2000, payloads("receipt.json")),
    "record": (1000, records()),
    "redaction": (1000, secrets()),
    "request": (2000, payloads("job.request")),
    "response": (5000, responses()),
    "schema": (3000, schemas()),
    "survivors": (1000, processes()),
    "url": (10000, urls()),
    "websocket": (5000, frames()),
}


def fuzz(program, findings, seed, times):
    runs, seeds = FUZZERS[program.name]
    assert seeds, f"{program.name} has no seeds"
    started = time.monotonic()
    with tempfile.TemporaryDirectory(prefix="policyc-fuzz-") as scratch:
        corpus = Path(scratch, "corpus")
        corpus.mkdir()
        for number, content in enumerate(seeds):
            Path(corpus, str(number)).write_bytes(content)
        options = [f"-seed={seed}", f"-runs={runs * times}", f"-max_len={LONGEST_INPUT}"]
        options += ["-timeout=120", "-reload=0", "-print_funcs=0"]
        command = [program, *options, f"-artifact_prefix={findings}/{program.name}-", corpus]
        # A fuzzer that makes files can write only in these two folders.
        places = {"cwd": findings, "env": {**os.environ, "TMPDIR": scratch}}
        result = subprocess.run(command, capture_output=True, text=True, errors="replace", **places)
    if result.returncode != 0:
        report = [line for line in result.stderr.splitlines() if not re.match(r"#\d+\t", line)]
        print(*(line[:240] for line in report), f"fuzz: {program.name} FAILED", sep="\n", flush=True)
        return False
    done, edges = re.search(r"#(\d+)\tDONE +cov: (\d+)", result.stderr).groups()
    print(f"fuzz: {program.name}: {done} inputs, {edges} edges, {time.monotonic() - started:.0f} s", flush=True)
    return True


def main(build, seed="1", times="1"):
    build = Path(build).resolve()
    findings = Path(build, "findings")
    findings.mkdir(exist_ok=True)
    written = {path.name.removesuffix("_fuzzer.cpp") for path in PROJECT.glob("tests/fuzz/*_fuzzer.cpp")}
    assert written == set(FUZZERS), "each fuzzer needs a row in FUZZERS"
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        passed = list(pool.map(lambda name: fuzz(Path(build, "fuzz", name), findings, int(seed), int(times)), FUZZERS))
    print(f"fuzzers: {passed.count(True)} passed, {passed.count(False)} failed")
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
