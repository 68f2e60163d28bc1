"""Real work runs under the unmodified standard profiles, and meets no denial."""

import base64
import json
import struct

import pytest

from support.harness import PROJECT
from support.profile_jobs import policy_using

PYTHON_WORK = r'''
import asyncio, concurrent.futures as futures, getpass, hashlib, multiprocessing, os, pathlib
import random, shutil, socket, sqlite3, ssl, subprocess, tarfile, tempfile, time, uuid


async def echo():
    async def serve(reader, writer):
        writer.write(await reader.readline())
        writer.close()

    server = await asyncio.start_server(serve, "127.0.0.1", 0)
    reader, writer = await asyncio.open_connection(*server.sockets[0].getsockname())
    writer.write(b"echo\n")
    child = await asyncio.create_subprocess_exec("true")
    return (await reader.readline()).decode().strip(), await child.wait()


if __name__ == "__main__":
    with futures.ThreadPoolExecutor(4) as pool:
        print(sum(pool.map(abs, range(-4, 0))))
    for method in ["fork", "spawn", "forkserver"]:
        with futures.ProcessPoolExecutor(2, multiprocessing.get_context(method)) as pool:
            print(sum(pool.map(abs, range(-4, 0))))
    print(*asyncio.run(echo()))
    print(subprocess.check_output("echo a b | wc -w", shell=True, text=True, timeout=60).strip())
    with tempfile.TemporaryDirectory() as folder:
        os.mkdir(f"{folder}/data")
        database = sqlite3.connect(f"{folder}/data/numbers.db")
        database.executescript("pragma journal_mode=wal; create table t(n); insert into t values(7)")
        print(*database.execute("select n from t").fetchone())
        database.close()
        shutil.copytree(f"{folder}/data", f"{folder}/copy")
        shutil.make_archive(f"{folder}/all", "gztar", f"{folder}/copy")
        shutil.unpack_archive(f"{folder}/all.tar.gz", f"{folder}/again")
        print(*os.listdir(f"{folder}/again"))
    time.sleep(0.01), time.localtime(), uuid.uuid4(), os.cpu_count(), getpass.getuser()
    print(socket.getaddrinfo("localhost", 80, socket.AF_INET)[0][4][0])
'''

SHELL_WORK = r'''
set -eu
cd "$(mktemp -d)"
mkdir -p tree/inner
printf 'b 2\na 1\nc 4\n' > tree/inner/list
sort tree/inner/list | awk '{ total += $2 } END { print total }'
sed -i 's/a/z/' tree/inner/list
cp -a tree copy && mv copy moved && ln -s moved link && chmod -R go-r moved
install -m 600 tree/inner/list installed && touch installed
tar czf all.tar.gz moved && rm -r moved && tar xzf all.tar.gz
diff -r tree link/ && grep -c z link/inner/list
find . -name list | xargs -n 1 basename | uniq
mkfifo pipe
echo piped > pipe &
cat pipe
wait
timeout 60 nice sleep 0.01
{ ls -l; id; date; du -s .; df .; stat .; uname -a; nproc; env; sha256sum installed; } > /dev/null
head -c 5 /dev/urandom | wc -c
'''

BASH_WORK = r'''
diff <(echo same) /dev/stdin <<< same
echo done > /dev/fd/1
'''


def write_policy(work, profile):
    work.write("job.policy", policy_using(profile))


def run_job(work, profile, program, code):
    """The words that the job printed."""
    write_policy(work, profile)
    work.write("work", code)
    options = ["--code", "work", "--receipt", "receipt.json"]
    result = work.run("policyc", "run", "job.policy", *options, "--", program, "/code/work")
    envelope = json.loads((work.path / "receipt.json").read_text())
    denials = json.loads(base64.b64decode(envelope["payload"]))["predicate"]["denials"]
    assert [denial for denial in denials if not denial["what"].startswith("clone3")] == []
    return result.stdout.split()


def test_python_runs_threads_pools_asyncio_subprocess_and_sqlite(work):
    printed = run_job(work, "python.script", "python3", PYTHON_WORK)
    assert printed == "10 10 10 10 echo 0 2 7 numbers.db 127.0.0.1".split()


@pytest.mark.parametrize("shell", ["sh", "bash"])
def test_shells_run_coreutils(work, shell):
    assert run_job(work, "shell.script", shell, SHELL_WORK) == "7 1 list piped 5".split()


def test_bash_finds_its_descriptors_under_dev(work):
    assert run_job(work, "shell.script", "bash", "set -e" + BASH_WORK) == ["done"]


def test_profiles_grant_nothing_dangerous():
    """`check` refuses a dangerous grant without a reason, so the reasons list them all."""
    reasons = [
        (module.stem, line.split()[0])
        for module in sorted((PROJECT / "stdlib-policies").glob("*.policy"))
        for line in module.read_text().splitlines()
        if ' because "' in line and "ENOSYS" not in line and line.split()[0] != "deny"
    ]
    assert reasons == [
        ("agent", "executable"), ("agent", "permit"), ("agent", "executable"), ("base", "executable"),
        ("ceiling", "executable"), ("ceiling", "permit"), ("resources", "executable"),
    ]  # fmt: skip


def allowed_numbers(program):
    """The x86_64 numbers for which some path through a raw filter ends in ALLOW."""
    code = list(struct.iter_unpack("<HBBI", program))

    def can_allow(number, index, loaded):
        operation, if_true, if_false, operand = code[index]
        if operation == 0x06:
            return operand == 0x7FFF0000
        if operation & 0x07 != 0x05:
            return can_allow(number, index + 1, {0: number, 4: 0xC000003E}.get(operand))
        steps = [if_true, if_false]
        if loaded is not None:
            holds = {0x15: loaded == operand, 0x35: loaded >= operand}[operation]
            steps = [if_true if holds else if_false]
        return any(can_allow(number, index + 1 + step, loaded) for step in steps)

    return [number for number in range(512) if can_allow(number, 0, None)]


def test_python_allows_at_most_220_syscalls(work):
    write_policy(work, "python.script")
    work.run("policyc", "emit", "job.policy", "--target", "bpf", "--arch", "x86_64", "-o", "filter")
    assert 150 < len(allowed_numbers((work.path / "filter").read_bytes())) <= 220
