"""`policyc import`, and `emit --target oci-seccomp` under runc."""

import json
import os
import re
import shutil
from pathlib import Path

import jsonschema
import pytest

from support.harness import PROJECT, shared

RUNC = shutil.which("runc", path="/usr/sbin:/usr/bin:/usr/local/sbin")
PYTHON = 'import std.python\npolicy p {\n  purpose = "test"\n  use python.script\n}\n'


def profile_with(*entries, **top):
    return json.dumps({"defaultAction": "SCMP_ACT_ERRNO", "syscalls": entries, **top})


def allow(name="read", **fields):
    return {"names": [name], "action": "SCMP_ACT_ALLOW", **fields}


def equals(value, index=0, op="SCMP_CMP_EQ"):
    return {"index": index, "value": value, "op": op}


def imported(work, profile, *options, status=0):
    return work.run("policyc", "import", work.write("p.json", profile).name, *options, status=status)


def exported(work, policy, *options, status=0):
    path = work.write("p.policy", policy)
    return work.run("policyc", "emit", path, "--target", "oci-seccomp", *options, status=status)


def with_rules(rules):
    return f'policy p {{\n  purpose = "test"\n  syscalls {{ {rules} }}\n}}\n'


def check_is_quiet(work, policy):
    result = work.run("policyc", "check", work.write("imported.policy", policy))
    assert set(re.findall(r"warning\[(.*?)\]", result.stderr)) <= {"nothing-to-run"}, result.stderr


@pytest.mark.parametrize("arch", ["x86_64", "aarch64"])
def test_real_profiles_import_and_pass_check(work, arch):
    profiles = sorted(shared("data/seccomp-profiles").glob("*.json"))
    assert len(profiles) >= 8
    for path in profiles:
        notifies = "notify" in path.name
        result = imported(work, path.read_text(), "--arch", arch, status=int(notifies))
        if notifies:
            assert "notify listener" in result.stderr and result.stdout == ""
        else:
            check_is_quiet(work, result.stdout)


@pytest.mark.parametrize("path", sorted(PROJECT.glob("golden/import/*.json")), ids=lambda path: path.stem)
def test_golden(work, path):
    result = imported(work, path.read_text(), "--arch", "x86_64")
    policy, warnings = path.with_suffix(".output"), path.with_suffix(".warnings")
    if os.environ.get("POLICYC_UPDATE_GOLDEN") == "1":
        policy.write_text(result.stdout)
        warnings.write_text(result.stderr)
    assert (result.stdout, result.stderr) == (policy.read_text(), warnings.read_text())
    check_is_quiet(work, result.stdout)


REFUSED = [
    (profile_with(allow(action="SCMP_ACT_NOTIFY")), "syscalls[0].action: SCMP_ACT_NOTIFY hands the call"),
    (profile_with(allow(action="SCMP_ACT_TRACE")), "to a tracer"),
    (profile_with(defaultAction="SCMP_ACT_TRAP"), "defaultAction: SCMP_ACT_TRAP"),
    (profile_with(allow(action="SCMP_ACT_LOG")), "only as its default"),
    (profile_with(allow(action="ALLOW")), "no action `ALLOW`"),
    (profile_with(allow(action="SCMP_ACT_ERRNO", errnoRet=0)), "0 has none"),
    (profile_with(allow(action="SCMP_ACT_ERRNO", errno="EWHAT")), "no errno `EWHAT`"),
    (profile_with(flags=["SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV"]), "WAIT_KILLABLE_RECV"),
    (profile_with(sycalls=[]), "unknown field `sycalls`"),
    (profile_with(allow(arg=[])), "syscalls[0] has the unknown field `arg`"),
    (profile_with(allow(includes={"cap": []})), "unknown field `cap`"),
    (profile_with(allow(includes={"minKernel": "new"})), "minKernel must look like"),
    (profile_with({**allow(), "name": "write"}), "both `name` and `names`"),
    (profile_with(allow(names="read")), "names must be a list"),
    (profile_with(allow(args=[equals(1, index=6)])), "from 0 to 5"),
    (profile_with(allow(args=[equals(-1)])), "args[0].value must be a whole number"),
    (profile_with(allow(args=[equals(2**64)])), "args[0].value must be a whole number"),
    (profile_with(allow(args=[equals(1, op="EQ")])), "no operator `EQ`"),
    (profile_with(allow(args=[equals(1)]), allow(args=[equals(1)], action="SCMP_ACT_KILL")), "runc would not start"),
    (profile_with(*(allow(args=[equals(value)]) for value in range(2049))), "more than 2048"),
    (profile_with(architectures=["SCMP_ARCH_X86"], archMap=[{}]), "both `architectures` and `archMap`"),
    ('{"defaultAction": "SCMP_ACT_KILL", "defaultAction": "SCMP_ACT_ALLOW"}', "appears twice"),
    ("{}", "defaultAction is missing"),
    ("[]", "the profile must be an object"),
    ("[" * 1000, "nested more than"),
    ("", "not valid JSON"),
]


@pytest.mark.parametrize("profile, message", REFUSED, ids=[message for _, message in REFUSED])
def test_refusal(work, profile, message):
    assert message in imported(work, profile, "-o", "out.policy", status=1).stderr
    assert not (work.path / "out.policy").exists()


def test_wrong_usage(work):
    assert "no capability `ADMIN`" in imported(work, profile_with(), "--cap", "ADMIN", status=2).stderr
    assert "one profile" in imported(work, profile_with(), "other.json", status=2).stderr
    assert "would destroy" in imported(work, profile_with(), "-o", "p.json", status=2).stderr
    imported(work, profile_with() + " " * 2**20, status=2)


def test_includes_need_all_and_excludes_need_one(work):
    both = {"caps": ["CAP_BPF", "CAP_SYS_ADMIN"]}
    profile = profile_with(
        allow("read", includes=both),
        allow("write", excludes=both),
        allow("close", excludes={"minKernel": "4.8"}),
    )
    for options, expected in [
        ([], ["write"]),
        (["--cap", "bpf"], []),
        (["--cap", "CAP_BPF", "--cap", "SYS_ADMIN"], ["read"]),
        (["--cap", "CAP_BPF", "CAP_SYS_ADMIN"], ["read"]),
    ]:
        assert re.findall(r"allow (.*)", imported(work, profile, *options).stdout) == expected


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_profile_saved_on_windows(work, encoding):
    text = (PROJECT / "golden/import/arguments.json").read_text()
    assert imported(work, text.replace("\n", "\r\n").encode(encoding)).stdout == imported(work, text).stdout


def test_a_large_errno_still_denies(work):
    entry = allow(action="SCMP_ACT_ERRNO", errnoRet=12345)
    result = imported(work, profile_with(entry, defaultAction="SCMP_ACT_ALLOW"))
    assert "deny read with EPERM" in result.stdout
    assert "12345 is no errno" in result.stderr


def test_text_stays_text(work):
    text = 'x"\nallow chroot\r\x1b[2J\u202e\u2028\u00a0\u201c\\'
    path = work.write(text + ".json", profile_with(allow(names=["read", text], comment=text)))
    result = work.run("policyc", "import", path)
    assert not re.search("[\r\x1b\u202e\u2028]", result.stdout + result.stderr)
    assert json.loads(exported(work, result.stdout).stdout)["syscalls"] == [allow()]


def test_the_manuals_example(work):
    page = (PROJECT / "docs/seccomp-profiles.md").read_text()
    profile, policy = re.findall(r"^```(?:json|policy)\n(.*?)^```", page, re.MULTILINE | re.DOTALL)
    work.write("web.json", profile)
    assert work.run("policyc", "import", "web.json", "--arch", "x86_64").stdout == policy


@pytest.mark.parametrize("arch", ["x86_64", "aarch64"])
@pytest.mark.parametrize("module", ["base", "python", "shell", "node", "java", "c", "git"])
def test_standard_profiles_export_to_the_oci_schema(work, module, arch):
    folder = shared("data/oci")
    schema = json.loads((folder / "config-linux.json").read_text())["linux"]["properties"]["seccomp"]
    store = {path.name: json.loads(path.read_text()) for path in folder.glob("*.json")}
    validator = jsonschema.Draft4Validator(schema, resolver=jsonschema.RefResolver("", schema, store))
    sources = sorted(PROJECT.glob(f"golden/stdlib/{module}.*.policy"))
    assert sources
    shutil.copytree(PROJECT / "golden/stdlib/support", work.path / "support")
    for source in sources:
        policy = source.read_text()
        profile = json.loads(exported(work, policy, "--arch", arch).stdout)
        validator.validate(profile)
    assert not validator.is_valid({**profile, "syscalls": [allow(args=[equals(1, op="EQ")])]})


def test_export_writes_64_bit_values_exactly(work):
    result = exported(work, with_rules("allow read if arg2 == 0xffff_ffff_ffff_fffd"))
    assert json.loads(result.stdout)["syscalls"] == [allow(args=[equals(2**64 - 3, index=2)])]


def test_export_warns_and_refuses(work):
    warnings = exported(work, with_rules("allow [read, mseal]")).stderr
    assert "ignores the rules for mseal" in warnings
    assert "runc may fail to start" in warnings
    result = exported(work, with_rules("allow read if arg0 != 1 and arg1 != 2 and arg2 != 3"), status=1)
    assert "cannot express the conditions on `read`" in result.stderr


SCRIPT = """
import asyncio, errno, os, socket, subprocess, threading
thread = threading.Thread(target=asyncio.run, args=[asyncio.sleep(0)])
thread.start()
thread.join()
subprocess.run(["/usr/bin/true"], check=True)
socket.socket(socket.AF_INET, socket.SOCK_STREAM).close()
for attempt in (lambda: socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, 2), lambda: os.memfd_create("x")):
    try:
        attempt()
    except OSError as error:
        print(errno.errorcode[error.errno])
print([line for line in open("/proc/self/status") if line.startswith("Seccomp:")][0].split()[1])
"""


def run_in_runc(work, profile, no_new_privileges):
    root = work.path / "root"
    root.mkdir(exist_ok=True)
    mounts = [{"destination": "/proc", "type": "proc", "source": "proc"}]
    for folder in filter(Path.exists, map(Path, ["/usr", "/lib", "/lib64"])):
        mounts.append({"destination": str(folder), "source": str(folder), "options": ["bind", "ro"]})
    name = work.path.name
    configuration = {
        "ociVersion": "1.0.2",
        "root": {"path": "root"},
        "mounts": mounts,
        "process": {
            "user": {"uid": 65534, "gid": 65534},
            "cwd": "/",
            "args": ["/usr/bin/python3", "-c", SCRIPT],
            "noNewPrivileges": no_new_privileges,
        },
        "linux": {
            # Being relative, this is beneath the test's own cgroups. runc removes it.
            "cgroupsPath": name,
            "namespaces": [{"type": kind} for kind in ("mount", "pid", "network", "ipc", "uts")],
            "seccomp": profile,
        },
    }
    work.write("config.json", json.dumps(configuration))
    return work.run(RUNC, "--root", work.path / "state", "run", name, status=None)


def test_runc_runs_python_under_the_exported_profile(work):
    if os.geteuid() != 0 or not RUNC:
        pytest.skip("needs root and runc")
    if Path("/sys/fs/cgroup/cgroup.controllers").exists():
        pytest.skip("on cgroup v2, runc would make its cgroup outside the test's own")
    result = exported(work, PYTHON)
    assert "may fail to start" not in result.stderr
    assert "set noNewPrivileges" in result.stderr
    profile = json.loads(result.stdout)
    job = run_in_runc(work, profile, no_new_privileges=True)
    assert (job.returncode, job.stdout.split()) == (0, ["EPERM", "EPERM", "2"]), job.stderr
    early = run_in_runc(work, profile, no_new_privileges=False)
    assert early.returncode != 0 and "operation not permitted" in early.stderr

    names = re.search("runc fails when it calls (.*)", result.stderr)[1].split(", ")
    others = [entry for entry in profile["syscalls"] if entry["names"] != ["prctl"]]
    widened = run_in_runc(work, {**profile, "syscalls": [*others, allow(names=names)]}, no_new_privileges=False)
    assert widened.returncode == 0, widened.stderr
