"""Each setting of packages and layers in `diff`, ceilings, assertions, questions, snapshots and the approval screen."""

import pytest

from support.jobs import policy
from support.layers import digest_made, make_layer, making, mounting, propose_on
from support.network_jobs import API, OTHER, grant

SCRIPTS = 'scripts = true because "it builds an addon"'


def packages(terms="", registry=API, ecosystem="npm"):
    return policy(f'packages deps {{ ecosystem = {ecosystem}; registry = "{registry}"\n{terms}\n}}')


# The narrower policy, the wider one, and a word of the report.
WIDENINGS = {
    "a block": (policy(), packages(), API),
    "a plain grant in its place": (packages(), policy(grant('allow GET "/**"', name="deps_registry")), "not judged"),
    "another registry": (packages(), packages(registry=OTHER), OTHER),
    "another index on its host": (packages(registry=f"https://{API}/vetted/", ecosystem="pypi"), packages(registry=f"https://{API}/open/", ecosystem="pypi"), "/open/"),
    "a registry beneath it": (packages(), packages(registry=f"https://{API}/open"), "/open/"),
    "a registry by way of an allow": (packages(), packages('}\nnetwork deps_registry { allow GET "/open/**"'), "/open/"),
    "a host for files": (packages(), packages(f'files = "{OTHER}"'), OTHER),
    "allow is dropped": (packages('allow = "bolt"'), packages(), "any package"),
    "allow grows": (packages('allow = "@team/bolt"'), packages('allow = "@team/*"'), "@team/*"),
    "deny shrinks": (packages('deny = "left-*"'), packages('deny = "left-pad"'), "left-*"),
    "lockfile": (packages('lockfile = "/code/lock"'), packages(), "lockfile"),
    "min_age": (packages("min_age = 7d"), packages("min_age = 6d"), "min_age"),
    "severity": (packages("severity = low"), packages("severity = medium"), "severity"),
    "no scanning": (packages("severity = critical"), packages(), "severity"),
    "database_age": (packages("severity = low; database_age = 1d"), packages("severity = low"), "database_age"),
    "scripts": (packages(), packages(SCRIPTS), "scripts"),
    "download": (packages("download = 1MiB"), packages("download = 2MiB"), "download"),
    "a layer is mounted": (policy(), mounting(), "layer tools"),
    "executable": (mounting(), mounting("executable = true"), "executable"),
    "writable": (mounting(), mounting("writable = true"), "writable"),
    "optional": (mounting("optional = false"), mounting("optional = true"), "optional"),
    "an overlay's size": (mounting("writable = true; size = 1MiB"), mounting("writable = true"), "size"),
    "an overlay's files": (mounting("writable = true; files = 5"), mounting("writable = true"), "files"),
    "total": (making("total = 1MiB"), making(), "total"),
    "entries": (making("entries = 5"), making(), "entries"),
    "a file's size": (making("size = 1KiB"), making(), "size"),
    "count": (making("count = 1"), making("count = 0..1"), "count"),
    "scan": (making('scan = "rules.yar"'), making(), "scan"),
}
WIDER_BOTH_WAYS = [case for case in WIDENINGS if case.startswith(("a plain", "another", "a registry", "scan"))]


@pytest.fixture
def work(work):
    work.write("maker.policy", making())
    work.write("rules.yar", 'rule bad_word { strings: $word = "forbidden" condition: $word }')
    return work


@pytest.mark.parametrize("case", WIDENINGS)
def test_a_widening_fails_diff_a_ceiling_and_a_snapshot(work, case):
    narrow, wide, word = WIDENINGS[case]
    work.write("narrow.policy", narrow)
    work.write("wide.policy", wide)
    assert word in work.run("policyc", "diff", "narrow.policy", "wide.policy", status=1).stdout
    work.run("policyc", "check", "wide.policy", "--within", "narrow.policy", status=1)
    work.run("policyc", "check", "narrow.policy", "--within", "narrow.policy")
    if case not in WIDER_BOTH_WAYS:
        work.run("policyc", "diff", "wide.policy", "narrow.policy")
    test = 'test meaning { snapshot = "job.snapshot" }\n'
    work.run("policyc", "test", work.write("job.policy", narrow + test), "--update")
    work.run("policyc", "test", work.write("job.policy", wide + test), status=1)


def test_a_change_to_the_makers_meaning_widens_its_users_and_a_comment_does_not(work):
    for folder, maker in [("old", making()), ("same", "# About it\n" + making()), ("new", making(body=grant('allow GET "/"')))]:
        work.write(f"{folder}/maker.policy", maker)
        work.write(f"{folder}/job.policy", mounting())
    work.run("policyc", "diff", "old/job.policy", "same/job.policy")
    assert "from of layer tools" in work.run("policyc", "diff", "old/job.policy", "new/job.policy", status=1).stdout


@pytest.mark.parametrize(
    "assertion, holds, fails",
    [
        ("packages.min_age >= 7d", packages("min_age = 14d"), packages("min_age = 1d")),
        ("packages.severity <= medium", packages("severity = low"), packages()),
        ("packages.scripts == false", packages(), packages(SCRIPTS)),
        ("never network", policy(), packages()),
        ("outputs.total <= 1KiB", making("total = 1KiB"), making()),
        ("layer.writable == false", mounting(), mounting("writable = true")),
        ('never execute "/tools/**"', mounting(), mounting("executable = true")),
        ('never write "/tools/**"', mounting(), mounting("writable = true")),
    ],
    ids=range(8),
)
def test_assertions(work, assertion, holds, fails):
    for text, status in [(holds, 0), (fails, 1)]:
        path = work.write("job.policy", text.replace('purpose = "A test"', f'purpose = "A test"\nassert {assertion}', 1))
        assert ("assert" in work.run("policyc", "check", path, status=status).stderr) == bool(status)


@pytest.mark.parametrize("names, status", [('"team-a"', 0), ('"te*"', 1)])
def test_a_final_list_of_names_may_only_be_narrowed(work, names, status):
    profile = f'profile team {{ packages deps {{ ecosystem = npm; registry = "{API}"; final allow = "team-*" }} }}\n'
    path = work.write("job.policy", policy(f"use team\npackages deps {{ allow = {names} }}") + profile)
    assert ("final-setting" in work.run("policyc", "check", path, status=status).stderr) == bool(status)


def test_questions(work):
    test = 'test names { allowed package "pkg:pypi/Team_Tools"; denied package ["pkg:pypi/team.secret@1", "pkg:npm/team-tools"] }'
    work.write("job.policy", packages('allow = "team-*"; deny = "team-secret"; min_age = 3d', ecosystem="pypi") + test)
    work.run("policyc", "test", "job.policy")
    assert "if it is at least 72h old" in work.run("policyc", "query", "job.policy", "package", "pkg:pypi/team-tools").stdout
    for path, status in [("/simple/team-tools/", 0), ("/simple/team-secret/", 1), ("/account/", 1)]:
        work.run("policyc", "query", "job.policy", "request", "GET", f"https://{API}{path}", status=status)
    work.write("job.policy", mounting("executable = true"))
    for kind, status in [("read", 0), ("execute", 0), ("write", 1)]:
        work.run("policyc", "query", "job.policy", kind, "/tools/x", status=status)


def test_the_approval_screen_shows_the_layer_and_the_terms(host):
    digest = digest_made(make_layer(host))
    terms = f'packages deps {{ ecosystem = npm; registry = "{API}"; deny = "left-pad"; min_age = 3d; {SCRIPTS} }}'
    propose_on(host, digest, text=mounting("executable = true", terms))
    result = host.work.run("policyc", "approve", "job.request", "--bundle", "job.bundle", "--key", "approver.key", "--yes")
    for text in (digest, "may run the files of /tools", "deny left-pad", "min_age 72h", "it builds an addon"):
        assert text in result.stdout + result.stderr
