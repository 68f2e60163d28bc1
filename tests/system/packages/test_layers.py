"""What a layer may hold, and what a job can do with one."""

import json
import os

import pytest

from support.jobs import policy
from support.layers import TOOL, digest_made, make_layer, making, mounting, propose_on, stored_root
from support.network_jobs import API, SECRET, TOKEN, grant, secrets

LISTING = "cd /tools; find . -mindepth 1 -printf '%P %y %m %l\\n' | sort"


@pytest.mark.boundaries
@pytest.mark.identities("root", "user")
def test_a_layer_is_mounted_as_it_was_made_and_read_only(host):
    made = make_layer(host, TOOL + "; echo x >tools/odd; chmod 4600 tools/odd; ln tools/odd tools/twin")
    assert made.exported == []
    script = f"{LISTING}; /tools/bin/hello; ! touch new; ! chmod 700 hello; ! sh -c 'echo >hello'"
    propose_on(host, made.receipt["job_id"][:8], script, mounting("executable = true"))
    listed = ["bin d 755 ", "bin/hello l 777 ../hello", "empty d 755 ", "hello f 755 ", "odd f 644 ", "twin f 644 ", "hello"]
    assert host.run().stdout.splitlines() == listed
    propose_on(host, digest_made(made), "/tools/hello")
    assert "Permission denied" in host.run(status=126).stderr


@pytest.mark.boundaries
@pytest.mark.identities("root", "user")
def test_a_writable_layer_is_private_and_bounded(host):
    digest = digest_made(make_layer(host))
    text = mounting("writable = true; size = 1MiB")
    changes = "cd /tools; echo more >>hello; rm -r bin; mkdir bin; echo new >empty/new; cat hello empty/new; ls bin"
    for _ in range(2):
        propose_on(host, digest, changes, text)
        assert host.run().stdout == "echo hello\nmore\nnew\n"
    assert (stored_root(host, digest) / "hello").read_text() == "echo hello\n"
    propose_on(host, digest, "head -c 2000000 /dev/zero >/tools/big", text)
    assert host.run(status=123).limit("scratch")["path"] == "/tools"
    propose_on(host, digest, "/tools/hello", text)
    host.run(status=126)


@pytest.mark.boundaries
def test_a_layer_inside_a_writable_input_is_no_part_of_its_patch(host):
    digest = digest_made(make_layer(host))
    host.work.write("repository/a.txt", "a\n")
    host.work.write("repository/vendor/tools/stale", "")
    body = 'input repository { writable = true }\noutput change { path = "change.patch"; type = patch; changes = "repository" }'
    text = mounting("writable = true", body, "/in/repository/vendor/tools")
    script = "cd /in/repository; ls vendor/tools; echo b >a.txt; echo x >vendor/tools/cache"
    propose_on(host, digest, script, text, ["--input", "repository=repository"])
    outcome = host.run()
    assert outcome.stdout.split() == ["bin", "empty", "hello"]
    patch = (outcome.out / "change.patch").read_text()
    assert "+b" in patch and "vendor" not in patch


@pytest.mark.boundaries
def test_a_build_cache_feeds_its_own_policy_and_falls_with_its_first_maker(host):
    text = making(body='layer tools { from = "./maker.policy"; path = "/tools"; optional = true; writable = true }')
    host.build(text, "maker")
    options, makers = [], []
    for runs in (1, 2, 3):
        script = "echo x >>/tools/runs; wc -l </tools/runs; cp -a /tools /out"
        host.request("sh", "-ec", script, options=options, name="maker", bundle="maker")
        outcome = host.run(name="maker", bundle="maker")
        assert outcome.stdout == f"{runs}\n"
        options = ["--layer", f"tools={digest_made(outcome)}"]
        makers.append(outcome.receipt["job_id"])

    host.request("sh", "-c", "true", options=options, name="maker", bundle="maker")
    host.work.run("policyrun", "layer", "remove", outcome.receipt["layers"]["tools"]["digest"])
    for path in host.work.home.glob(f"layers/receipts/{makers[1]}-*"):
        path.unlink()
    assert host.work.run("policyrun", "invalidate", makers[0]).stdout.count("withdrew the layer") == 2
    assert "withdrawn" in host.refusal(name="maker", bundle="maker")


BAD_LAYERS = {
    "an absolute link": ("ln -s /etc/passwd x", "", "leads out of the layer"),
    "an absolute link to itself": ("ln -s /out/tools/hello x", "", "leads out of the layer"),
    "a link upwards": ("ln -s ../../x bin/x", "", "leads out of the layer"),
    "a link out and back": ("ln -s ../tools/hello x", "", "leads out of the layer"),
    "a link through a link": ("ln -s .. bin/up; ln -s bin/up/.. x", "", "leads out of the layer"),
    "a loop": ("ln -s x y; ln -s y x", "", "loop of links"),
    "a link in its place": ("cd ..; rm -r tools; ln -s /usr tools", "", "not a folder"),
    "nothing": ("cd ..; rm -r tools", "", "no folder /out/tools"),
    "a stray file": ("touch ../stray", "", "stray"),
    "a FIFO": ("mkfifo x", "", "not a file, a folder or a link"),
    "too many entries": ("touch x", "entries = 4", "`entries`"),
    "too many bytes": ("truncate -s 600 x y", "total = 1KiB", "`total`"),
    "a large file": ("truncate -s 2000 x", "size = 1KiB", "`size`"),
    "a finding": ("echo forbidden >bin/x", 'scan = "rules.yar"', "bad_word"),
}


@pytest.mark.parametrize("case", BAD_LAYERS)
def test_a_bad_layer_rejects_the_job_and_is_not_stored(host, case):
    change, settings, reason = BAD_LAYERS[case]
    host.work.write("rules.yar", 'rule bad_word { strings: $word = "forbidden" condition: $word }')
    text = making(settings, "syscalls { allow mknodat }")
    outcome = make_layer(host, f"{TOOL}; cd tools; {change}", text, status=None)
    assert not outcome.receipt["accepted"] and reason in outcome.stderr and "made_layers" not in outcome.receipt
    assert list(host.work.home.glob("layers/*/root")) == []
    make_layer(host, text=text)


@pytest.mark.parametrize("write", ["cat /tmp/found >tools/x", "gzip </tmp/found >tools/x.gz", "tar czf tools/x -C /tmp found"])
def test_a_secret_in_a_layer_is_a_leak(host, network, write):
    network.configure(host, secrets=secrets(host, API))
    host.work.write("found", TOKEN[::-1])
    host.build(making(body=SECRET + grant('allow GET "/"', "credential = token")))
    host.request("sh", "-ec", f"{TOOL}; rev /code/found >/tmp/found; {write}", options=["--code", "found"])
    outcome = host.run(status=123)
    assert [leak["secret"] for leak in outcome.receipt["leaks"]] == ["token"]
    assert list(host.work.home.glob("layers/*/root")) == []


@pytest.mark.boundaries
def test_a_link_out_of_a_layer_rejects_it_on_every_boundary(host):
    assert "leads out of the layer" in make_layer(host, f"{TOOL}; ln -s ../../x tools/bin/x", status=None).stderr


def test_the_same_files_are_stored_once_and_the_quota_refuses_more(host):
    host.work.write("home/host.json", json.dumps({"layer_bytes": 30_000}))
    first, again = make_layer(host), make_layer(host)
    assert digest_made(first) == digest_made(again)
    refused = make_layer(host, f"{TOOL}; touch tools/other", status=None)
    assert not refused.receipt["accepted"] and "`layer_bytes` is 30000" in refused.stderr
    (listed,) = json.loads(host.work.run("policyrun", "layer", "list", "--json").stdout)
    assert (listed["digest"], listed["job_id"]) == (digest_made(again), again.receipt["job_id"])
    host.work.run("policyrun", "layer", "remove", listed["digest"])
    make_layer(host, f"{TOOL}; touch tools/other")


def test_layers_that_pass_the_quota_together_leave_nothing(host):
    host.work.write("home/host.json", json.dumps({"layer_bytes": 30_000}))
    text = making(body='output more { path = "more"; type = layer }')
    assert "`layer_bytes` is 30000" in make_layer(host, f"{TOOL}; cp -r tools more", text, status=None).stderr
    assert list(host.work.home.glob("layers/*/root")) == []


def test_the_same_files_with_other_times_are_another_layer(host):
    for time in ("1000", "2000"):
        propose_on(host, make_layer(host, f"{TOOL}; touch -d @{time} tools/hello").receipt["job_id"], "stat -c %Y /tools/hello")
        assert host.run().stdout == f"{time}\n"


def test_a_bad_layer_does_not_lose_an_output_that_always_leaves(host):
    text = making(body='output log { path = "log.txt"; type = text; when = always }')
    assert make_layer(host, f"{TOOL}; ln -s / tools/x; echo tried >log.txt", text, status=123).exported == ["log.txt"]


def test_pruning_takes_unused_layers_and_leaves_one_in_use(host):
    idle, used, running = (digest_made(make_layer(host, f"{TOOL}; touch tools/{name}")) for name in "abc")
    propose_on(host, running, "echo started; exec sleep 100", mounting(body='process { run "/usr/bin/sleep" }'))
    process = host.start()
    assert process.stdout.readline() == "started\n"
    for path in [*host.work.home.glob("layers/*/claims/*"), *host.work.home.glob("layers/receipts/*"), *host.work.home.glob("layers/*")]:
        os.utime(path, (1e9, 1e9))
    propose_on(host, used)
    host.run()
    assert "removed 1 unused layer" in host.work.run("policyrun", "prune", "--older-than", "1d").stdout
    assert [stored_root(host, digest).exists() for digest in (idle, used, running)] == [False, True, True]
    assert "in use" in host.work.run("policyrun", "layer", "remove", running, status=2).stderr
    process.terminate()
    host.finish(process, None)
    propose_on(host, used)
    host.run()


def test_a_request_names_exactly_the_policys_layers(host):
    digest = digest_made(make_layer(host))
    host.build(mounting())

    def error_with(*options):
        return host.work.run("policyc", "request", "job.bundle", *options, "-o", "x", "--", "sh", status=None).stderr

    assert "the layer `tools` is required" in error_with()
    assert "has no layer `other`" in error_with("--layer", f"tools={digest}", "--layer", f"other={digest}")
    assert "neither a digest nor a job's id" in error_with("--layer", "tools=../x")
    host.build(policy())
    assert "has no layer `tools`" in error_with("--layer", f"tools={digest}")
