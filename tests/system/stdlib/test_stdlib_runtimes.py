"""Each runtime does real work under its unmodified profile, and its receipt lists no denial."""

import hashlib
import json
import shutil
from pathlib import Path

import pytest

from support.jobs import payload_of
from support.network_jobs import API, OTHER, bolt_wheel, decisions, serve_files
from support.profile_jobs import policy_using
from support.registries import Npm


def run(work, use, files, *command, body=""):
    """The words that the job printed."""
    work.write("job.policy", policy_using(*([use] if isinstance(use, str) else use), body=body))
    for name, text in {"empty": "", **files}.items():
        work.write(f"code/{name}", text)
    result = work.run("policyc", "run", "job.policy", "--code", "code", "--receipt", "receipt.json", "--", *command)
    assert payload_of(work.path / "receipt.json")["predicate"]["denials"] == []
    assert "warning" not in result.stderr.lower() + result.stdout.lower()
    return result.stdout.split()


def test_a_pandas_group_by(work):
    script = """
import numpy, pandas
pandas.DataFrame({"region": list("aba"), "sales": [1, 2, 4]}).to_csv("sales.csv")
print(*pandas.read_csv("sales.csv").groupby("region").sales.sum())
print(round(numpy.linalg.det(numpy.eye(3) * 2)))
"""
    assert run(work, "python.data", {"main.py": script}, "python3", "/code/main.py") == ["5", "2", "8"]


def test_a_chart(work):
    script = "import pandas; pandas.Series([1, 2]).plot().figure.savefig('a.png'); print(open('a.png', 'rb').read(4)[1:].decode())"
    assert run(work, "python.data", {}, "python3", "-c", script) == ["PNG"]


@pytest.mark.parametrize("command", ["pytest", "python3 -m pytest"])
def test_pytest_on_a_project(work, command):
    tests = """
from leap import is_leap
def test_leap(): assert is_leap(2024)
def test_fixtures(tmp_path, capfd):
    (tmp_path / "year").write_text("2024")
    print((tmp_path / "year").read_text())
    assert capfd.readouterr().out == "2024\\n"
"""
    files = {"leap.py": "def is_leap(year): return year % 4 == 0", "test_leap.py": tests}
    assert "2 passed in" in " ".join(run(work, "python.pytest", files, *command.split(), "-q", "/code"))


NODE_WORK = """
const { Worker, isMainThread, parentPort } = require("worker_threads");
const fs = require("fs/promises"), http = require("http"), { execSync, fork } = require("child_process");
const { once } = require("events");
async function main() {
  console.log(...await once(new Worker(__filename), "message"));
  console.log((await once(fork(__filename), "message"))[0]);
  console.log(execSync("echo a b | wc -w").toString());
  await fs.writeFile("a", "copied");
  await fs.copyFile("a", "b");
  const server = http.createServer(async (_, response) => response.end(await fs.readFile("b")));
  await once(server.listen(0), "listening");
  console.log(await (await fetch(`http://localhost:${server.address().port}`)).text());
  process.exit();
}
if (!isMainThread) parentPort.postMessage("worker");
else if (process.send) process.send("child");
else main();
"""


def test_node_with_a_worker_a_child_and_a_server(work):
    assert run(work, "node.script", {"main.js": NODE_WORK}, "node", "/code/main.js") == "worker child 2 copied".split()


def test_make_builds_c_and_cpp_and_runs_the_program(work):
    files = {
        "Makefile": "VPATH = /code\nrun: sum\n\t./sum\nsum: main.o libadd.a\n\tg++ -o $@ $^\nlibadd.a: add.o\n\tar rcs $@ $^\n",
        "add.c": "int add(int a, int b) { return a + b; }\n",
        "main.cpp": '#include <cstdio>\nextern "C" int add(int, int);\nint main() { std::printf("%d", add(2, 3)); }\n',
    }
    assert run(work, "c.build", files, "make", "-s", "-j2", "-f", "/code/Makefile", "CC=gcc") == ["5"]


JAVA_WORK = """
import java.nio.file.*;
public class Main {
  public static void main(String[] words) throws Exception {
    long total = 0;
    // Four times the job's memory, so the collector must keep within it.
    for (int i = 0; i < 1024; i++) total += new byte[1 << 20].length;
    Files.writeString(Path.of("total"), "" + (total >> 20));
    Files.copy(Path.of("total"), Path.of("copy"));
    Thread thread = new Thread(() -> System.out.println(java.util.UUID.randomUUID().version()));
    thread.start();
    thread.join();
    new ProcessBuilder("cat", "copy").inheritIO().start().waitFor();
  }
}
"""


def test_javac_and_java_in_256_mib(work):
    command = ["sh", "-ec", "javac -d . /code/Main.java; jar cfe main.jar Main Main.class; java -jar main.jar"]
    body = 'limits { memory = 256MiB; time = 5min }'
    assert run(work, "java.program", {"Main.java": JAVA_WORK}, *command, body=body) == ["4", "1024"]


def test_git_init_commit_and_diff(work):
    script = """
git init -q -b main project; cd project
echo one > list; git add list; git commit -qm First
echo two >> list; git diff | tail -n 1
git commit -qam Second; git gc -q; git clone -q . ../copy; git -C ../copy log --format=%an:%s
"""
    assert run(work, 'git.local(name = "robot")', {}, "sh", "-ec", script) == ["+two", "robot:Second", "robot:First"]


def copy_of_python(work):
    """A whole installation outside /usr."""
    prefix, program = work.path / "python", Path("/usr/bin/python3").resolve()
    skipped = shutil.ignore_patterns("test", "config-*", "sitecustomize.py")
    shutil.copytree(f"/usr/lib/{program.name}", prefix / "lib" / program.name, ignore=skipped, symlinks=True)
    (prefix / "bin").mkdir()
    shutil.copy(program, prefix / "bin/python3")
    return prefix


def test_a_python_outside_usr_takes_one_line(work):
    use = f'python.installed(prefix = "{copy_of_python(work)}")'
    (module,) = run(work, use, {}, "python3", "-c", "import sqlite3; print(sqlite3.__file__)")
    assert module.startswith("/runtime/python/lib/")


@pytest.mark.parametrize("outside_usr", [False, True])
def test_a_virtual_environment_and_its_scripts(work, outside_usr):
    base, venv = copy_of_python(work) if outside_usr else "/usr", work.path / "venv"
    work.run(f"{base}/bin/python3", "-m", "venv", "--without-pip", venv)
    (next(venv.glob("lib/*/site-packages")) / "bolt.py").write_text("import sys; print(sys.base_prefix)")
    work.write("venv/bin/bolt", f"#!{venv}/bin/python3\nimport bolt").chmod(0o755)
    use = f'python.venv(prefix = "{venv}"' + (f', interpreter = "{base}")' if outside_usr else ")")
    assert run(work, use, {}, "python3", "-m", "bolt") == run(work, use, {}, "bolt") == [str(base)]


def test_a_node_and_a_jdk_outside_usr_share_a_policy(work):
    (work.path / "node/bin").mkdir(parents=True)
    shutil.copy("/usr/bin/node", work.path / "node/bin")
    jdk = Path("/usr/bin/javac").resolve().parents[1]
    work.run(jdk / "bin/jlink", "--add-modules", "java.base", "--output", "java")
    uses = [f'{name}.installed(prefix = "{work.path / name}")' for name in ("node", "java")]
    assert run(work, uses, {}, "node", "-p", "process.execPath") == ["/runtime/node/bin/node"]
    assert [name.split("@")[0] for name in run(work, uses, {}, "java", "--list-modules")] == ["java.base"]


def install(host, network, use, script, status=0):
    network.configure(host)
    host.build(policy_using(use))
    host.request("sh", "-ec", script, options=["--code", "project"])
    outcome = host.run(status=status)
    assert (outcome.receipt["denials"], decisions(outcome, allowed=False)) == ([], [])
    return outcome


@pytest.mark.parametrize("files_host, has_hash", [(API, True), (OTHER, True), (API, False)])
def test_pip_installs_only_from_a_lockfile(host, network, files_host, has_hash):
    wheel = bolt_wheel()
    path = "/packages/ab/bolt-1.0-py3-none-any.whl"
    listing = f'<!DOCTYPE html><a href="https://{files_host}{path}#sha256={hashlib.sha256(wheel).hexdigest()}">bolt</a>'
    for name in {API, files_host}:
        serve_files(network, {"/simple/bolt/": ("text/html", listing), path: ("application/zip", wheel)}, name)
    pin = f"--hash=sha256:{hashlib.sha256(wheel).hexdigest()}" if has_hash else ""
    host.work.write("project/requirements.txt", f"--index-url https://{API}/simple\nbolt==1.0 {pin}\n")
    use = f'python.pip(index = "{API}", files = "{files_host}")'
    script = "pip install -q -r /code/requirements.txt; python3 -m bolt"
    outcome = install(host, network, use, script, status=0 if has_hash else 1)
    assert outcome.stdout == ("installed\n" if has_hash else "")
    assert ("Hashes are required" in outcome.stderr) != has_hash


def test_npm_installs_from_a_lockfile_and_runs_no_install_script(host, network):
    npm = Npm(network)
    path = npm.publish("@team/bolt", scripts={"install": "exit 1"}, files={"index.js": "console.log('installed')"})
    integrity = npm.projects["@team/bolt"]["versions"]["1.0.0"]["dist"]["integrity"]
    locked = {"version": "1.0.0", "resolved": f"https://{API}{path}", "integrity": integrity, "hasInstallScript": True}
    project = {"name": "job", "dependencies": {"@team/bolt": "1.0.0"}}
    lock = {"name": "job", "lockfileVersion": 3, "packages": {"": project, "node_modules/@team/bolt": locked}}
    host.work.write("project/package.json", json.dumps(project))
    host.work.write("project/package-lock.json", json.dumps(lock))
    script = "cp /code/* .; npm ci >&2; node -e 'require(\"@team/bolt\")'"
    assert install(host, network, f'node.npm(registry = "{API}")', script).stdout == "installed\n"
