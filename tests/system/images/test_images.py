"""A job on a pinned image gets the approved bytes, and none of the host's files."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest

from support.harness import PROJECT
from support.host_images import python_layout
from support.images import (
    PINNED,
    convert,
    entry,
    import_image,
    link,
    prepare_pinned,
    skopeo_digest,
    small_image,
    stored_root,
)
from support.jobs import payload_of, policy

pytestmark = pytest.mark.identities("root", "user")

EXAMPLE = PROJECT / "docs/examples/csv-report"


def refused_request(host, *options, command="sh"):
    result = host.work.run("policyc", "request", "job.bundle", *options, "-o", "no.request", "--", command, status=None)
    assert result.returncode in (1, 2) and not (host.work.path / "no.request").exists()
    return result.stderr


@pytest.fixture(scope="module")
def python_archives():
    with tempfile.TemporaryDirectory(prefix="policyc-test-") as name:
        folder = Path(name)
        folder.chmod(0o755)
        layout = python_layout(folder)
        yield {form: convert(layout, form, folder / f"{form}.tar") for form in ("oci-archive", "docker-archive")}


def csv_report(work, name, lines="", *options):
    """The example's report, and its receipt."""
    text = (EXAMPLE / "csv-report.policy").read_text().replace("  use python", f"{lines}\n  use python")
    work.write("csv-report.policy", text)
    for file in (EXAMPLE / "report.py", EXAMPLE / "report.schema.json", *EXAMPLE.glob("data/*")):
        work.write(file.relative_to(EXAMPLE), file.read_bytes())
    work.run("policyc", "run", "csv-report.policy", "--code", "report.py", "--input", "data=data", "--out", name,
             "--receipt", f"{name}.json", *options, "--", "python3", "/code/report.py")  # fmt: skip
    return (work.path / name / "report.json").read_text(), payload_of(work.path / f"{name}.json")["predicate"]


def test_the_csv_example_gives_the_same_report_on_the_host_and_on_each_archive(work, python_archives):
    expected, receipt = csv_report(work, "on-host")
    assert "planets.csv" in expected and "image_digest" not in receipt
    for form, archive in python_archives.items():
        digest = import_image(work, archive)
        assert digest == skopeo_digest(form, archive)
        report, receipt = csv_report(work, form, PINNED, "--image", digest)
        assert (report, receipt["image_digest"], receipt["degraded"]) == (expected, digest, [])


@pytest.mark.gvisor
@pytest.mark.identities("root")
def test_the_csv_example_gives_the_same_report_on_an_image_under_gvisor(work, python_archives):
    expected, _ = csv_report(work, "on-host")
    digest = import_image(work, python_archives["oci-archive"])
    report, receipt = csv_report(work, "both", f'boundary = gvisor\nimage = "{digest}"')
    assert (report, receipt["boundary"], receipt["image_digest"]) == (expected, "gvisor", digest)


@pytest.mark.boundaries
def test_a_job_sees_none_of_the_hosts_files(host):
    host.work.path.chmod(0o755)
    secret = host.work.write("secret", "of the host\n")
    small_image(host.work, "one", link("etc/localtime", secret), link("lib", "../" * 12 + "usr/lib"),
                link("usr/away", secret), link("sbin", "/etc"), entry("etc/own"))  # fmt: skip
    prepare_pinned(host, "ls /usr /bin /sbin; cat /usr/away /etc/localtime; ls /lib; touch /usr/new /usr/note; cat /usr/note")
    outcome = host.run()
    assert outcome.stdout.split() == "/bin: busybox cat ls sh touch /sbin: gitconfig group hostname hosts mtab nsswitch.conf passwd /usr: away bin note one".split()
    assert outcome.stderr.count("No such file") == 3 and outcome.stderr.count("touch: ") == 2

    prepare_pinned(host, "cat /given", f'filesystem {{ read host "{secret}" as "/given" because "a test" }}')
    assert host.run().stdout == "of the host\n"
    prepare_pinned(host, body=f'filesystem {{ read "{secret}" as "/given" because "a test" }}')
    assert "in the image" in host.refusal()


def test_the_whole_image_can_be_mounted_and_parts_hidden(host):
    small_image(host.work, "one", entry("opt/a", b"a\n"), entry("opt/b", b"b\n"))
    prepare_pinned(host, "cat /opt/*; test ! -e /var", 'filesystem { read "/" because "a test"; hide "/opt/b"; hide "/etc/shadow" optional }')
    assert host.run().stdout == "a\n"


def test_the_entry_program_is_looked_up_in_the_image(host):
    small_image(host.work, "one", link("usr/bin/away", "/usr/bin/uname"), entry("usr/bin/own", b"#!/bin/sh\necho own", mode=0o755))
    host.build(policy(PINNED + 'process { run "/usr/bin/*" }'))
    for command in ("uname", "away"):
        assert "/usr/bin/uname does not exist" in refused_request(host, "--image", "tools", command=command)
    host.request("own", options=["--image", "tools"])
    assert host.run().stdout == "own\n"


def test_a_moved_tag_does_not_move_an_approved_job(host):
    approved = small_image(host.work)
    prepare_pinned(host)
    host.request("sh", "-c", "cat /usr/note", options=["--image", "tools"], name="second")
    for command in (["show"], ["approve", "--bundle", "job.bundle", "--key", "publisher.key", "--yes"]):
        shutil.copy(host.work.path / "job.request", host.work.path / "copy.request")
        host.work.identity.give(host.work.path / "copy.request")
        shown = host.work.run("policyc", *command, "copy.request")
        assert f"boundary     process\nimage        {approved}\n" in shown.stdout + shown.stderr
    assert small_image(host.work, "two") != approved
    outcome = host.run()
    assert (outcome.stdout, outcome.receipt["image_digest"]) == ("one\n", approved)

    host.work.run("policyrun", "image", "remove", approved)
    assert f"the image {approved} is not in the store" in host.refusal(name="second")
    prepare_pinned(host)
    assert host.run().stdout == "two\n"


@pytest.mark.parametrize("name", ["usr/note", "usr/bin/busybox"])
def test_a_changed_stored_file_is_refused_and_the_approval_stays_usable(host, name):
    digest = small_image(host.work)
    prepare_pinned(host)
    file = stored_root(host.work, digest) / name
    before = file.stat()
    file.chmod(0o600)
    with file.open("r+b") as changed:
        changed.write(b"X")
    file.chmod(before.st_mode)
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    cause = host.refusal()
    assert f"the stored image {digest} has changed" in cause and name in cause
    import_image(host.work, host.work.path / "layout-one")
    assert host.run().stdout == "one\n"


@pytest.mark.boundaries
def test_a_changed_host_interpreter_is_refused_and_does_not_touch_an_image(host):
    interpreter = host.work.write("tools/sh", Path("/bin/sh").read_bytes())
    interpreter.chmod(0o755)
    body = f'filesystem {{ execute host "{interpreter.parent}" as "/tools" because "a test" }}\nprocess {{ run "/tools/sh" }}\n'
    host.build(policy(body), name="on-host")
    host.request("/tools/sh", "-c", "echo ran", name="on-host", bundle="on-host")
    small_image(host.work)
    prepare_pinned(host, body=body)
    interpreter.write_bytes(interpreter.read_bytes() + b"\0")
    digest = payload_of(host.work.path / "on-host.request")["entry"]["digest"]
    assert f"/tools/sh differs from the one that was approved ({digest})" in host.refusal(name="on-host", bundle="on-host")
    assert host.run().stdout == "one\n"


def test_the_request_and_the_policy_must_agree_on_the_image(host):
    one, two = small_image(host.work), small_image(host.work, "two")
    host.build(policy())
    assert "image = pinned" in refused_request(host, "--image", one)
    host.build(policy(PINNED))
    assert "--image" in refused_request(host)
    assert "`other` is not in the store" in refused_request(host, "--image", "other")
    host.build(policy(f'image = "{one}"'))
    assert f"only on the image {one}, not on {two}" in refused_request(host, "--image", "tools")
    host.request("sh", "-c", "cat /usr/note")
    assert host.run().stdout == "one\n"


def test_a_verifier_has_its_own_image(host):
    own = small_image(host.work, "verifier")
    small_image(host.work)
    for line, test in [("", "test ! -e /usr/note"), (f'image = "{own}"', "test $(cat /usr/note) = verifier")]:
        host.work.write("check.policy", policy(line))
        prepare_pinned(host, body=f'verify check {{ policy = "check.policy"; command = ["sh", "-c", "{test}"] }}')
        assert host.run().verdicts == "pass pass pass pass"


def test_learn_proposes_the_images_paths_and_never_the_hosts(work):
    small_image(work, "one", entry("opt/data", b"data\n"))
    file = work.write("job.policy", policy(PINNED))
    work.run("policyc", "learn", file, "--write", "--image", "tools", "--", "sh", "-c", "cat /etc/debian_version; cat /opt/data")
    assert 'read "/opt/data"' in file.read_text()
    learned = file.read_text().partition("test sample")[0]
    assert "host" not in learned and "debian" not in learned
    work.write("job.policy", policy("boundary = gvisor"))
    assert "`boundary = process`" in work.run("policyc", "learn", file, "--", "sh", status=2).stderr
