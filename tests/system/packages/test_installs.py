"""Real npm and pip install into layers, and later jobs run on them with no network."""

import json
import shutil

import pytest

from support.harness import PROJECT
from support.layers import digest_made
from support.manual import blocks
from support.network_jobs import OTHER, TOKEN, decisions, secrets
from support.profile_jobs import policy_using, write_files
from support.registries import Npm, Pypi, advisory, import_advisories, purls, sha256


def install(host, text, script, options=(), status=0):
    host.build(text.replace("packages ", "limits { time = 10min }\npackages ", 1), "install")  # a microVM is emulated
    host.request("sh", "-ec", script, options=options, name="install", bundle="install")
    return host.run(name="install", bundle="install", status=status)


def install_into_layer(host, registry, name):
    folder = "node_modules" if registry.ecosystem == "npm" else "site"
    body = f'output modules {{ path = "{folder}"; type = layer }}'
    return install(host, registry.policy("severity = high", body), f"{registry.install(name)}; cp -a {folder} /out")


@pytest.mark.boundaries
def test_npm_installs_a_layer_and_a_projects_tests_run_on_it(host, network):
    network.configure(host)
    npm = Npm(network)
    paths = [npm.publish("@team/nut", "2.1.0"), npm.publish("bolt", needs=["@team/nut"])]
    project = {"name": "app", "dependencies": {"bolt": "^1"}, "scripts": {"test": "bolt && node --test"}}
    check = "require('node:test')('nut', () => require('assert').equal(require('@team/nut'), '2.1.0'))"
    write_files(host.work, "app", {"package.json": json.dumps(project), "test/nut.js": check, "node_modules/stale": ""})
    body = 'output modules { path = "node_modules"; type = layer }'
    script = "cp /code/package.json /out; cd /out; npm install --no-package-lock; rm package.json"
    made = install(host, npm.policy(body=body), script, ["--code", "app/package.json"])
    assert (made.receipt["denials"], decisions(made, allowed=False)) == ([], [])
    assert {it["purl"]: it["digest"] for it in made.receipt["packages"]} == {
        "pkg:npm/%40team/nut@2.1.0": "sha256:" + sha256(npm.files[paths[0]]),
        "pkg:npm/bolt@1.0.0": "sha256:" + sha256(npm.files[paths[1]]),
    }

    body = """input repository {}
        layer modules { from = "./install.policy"; path = "/in/repository/node_modules"; executable = true }
        process { run "/usr/bin/npm"; workdir = "/in/repository"; env npm_config_cache = "/tmp/npm"; env npm_config_update_notifier = "false" }"""
    host.build(policy_using("node.script", body=body))
    host.request("npm", "test", options=["--input", "repository=app", "--layer", f"modules={made.receipt['job_id']}"])
    seen = len(npm.mock.seen)
    tested = host.run()
    assert "bolt 1.0.0" in tested.stdout and "pass 1" in tested.stdout
    assert tested.receipt["layers"]["modules"] == {
        "digest": digest_made(made), "job_id": made.receipt["job_id"], "bundle_digest": made.receipt["bundle_digest"],
    }  # fmt: skip
    assert len(npm.mock.seen) == seen and "decisions" not in tested.receipt


@pytest.mark.boundaries
def test_pip_installs_a_layer_and_a_projects_tests_run_on_it(host, network):
    network.configure(host)
    pypi = Pypi(network)
    pypi.publish("Nut_Shell", "2.1")
    pypi.publish("bolt", needs=["nut-shell"])
    made = install(host, pypi.policy(body='output site { path = "site"; type = layer }'), "pip install -q --target /out/site bolt")
    assert purls(made) == ["pkg:pypi/bolt@1.0.0", "pkg:pypi/nut-shell@2.1"]
    assert len(pypi.mock.connections) == 1
    assert (made.receipt["denials"], decisions(made, allowed=False)) == ([], [])

    check = """import subprocess, nut_shell
def test_both(): assert (nut_shell.VERSION, subprocess.check_output(['/site/bin/bolt'])) == ('2.1', b'bolt 1.0.0\\n')"""
    host.work.write("app/test_app.py", check)
    body = """layer site { from = "./install.policy"; path = "/site"; executable = true }
        process { env PYTHONPATH = "/site"; run "/site/bin/*" }"""
    host.build(policy_using("python.pytest", body=body))
    options = ["--code", "app", "--layer", f"site={digest_made(made)}"]
    host.request("python3", "-m", "pytest", "-q", "-p", "no:cacheprovider", "/code", options=options)
    assert "1 passed" in host.run().stdout
    host.request("/site/bin/bolt", options=options)
    assert host.run().stdout == "bolt 1.0.0\n"


@pytest.mark.parametrize("kind", [Npm, Pypi])
def test_a_registry_under_a_path_gets_a_credential_and_none_of_the_jobs_headers(host, network, kind):
    registry = kind(network, path="/repository/mirror")
    network.configure(host, secrets=secrets(host, registry.host))
    registry.publish("bolt")
    secret = 'secret token { purpose = "A test"; header = "Authorization: Bearer {}"; lifetime = 5min }'
    outcome = install(host, registry.policy("credential = token", secret), f"{registry.install('bolt')}; {registry.run('bolt')}")
    assert outcome.stdout == "bolt 1.0.0\n"
    for request in registry.mock.requests:
        assert request.headers["Authorization"] == f"Bearer {TOKEN}"
        assert {name.lower() for name in request.headers} <= {"host", "accept", "accept-encoding", "authorization", "user-agent"}


def test_an_index_in_html_whose_files_are_on_another_host(host, network):
    network.configure(host)
    index, files = Pypi(network), Pypi(network, OTHER)
    path = files.publish("bolt")
    page = f"<a data-requires-python='&gt;=3' HREF=https://{OTHER}{path}#sha256={sha256(files.files[path])}>bolt</a>"
    index.files["/simple/bolt/"] = page
    text = policy_using(f'python.pip_by_name(index = "{index.host}", files = "{OTHER}")')
    assert install(host, text, f"pip install -q bolt; {index.run('bolt')}").stdout == "bolt 1.0.0\n"
    assert (index.mock.seen, files.mock.seen) == (["GET /simple/bolt/"], [f"GET {path}"])


def test_the_bill_of_materials_and_the_search_by_package(host, registry, osv_scanner):
    work = host.work
    path = registry.publish("bolt")
    registry.publish("nut")
    advisories = [advisory("GHSA-mild", registry, "bolt", ("introduced", "0"), severity="low")]
    import_advisories(work, registry, advisories)
    made, other = install_into_layer(host, registry, "bolt"), install_into_layer(host, registry, "nut")
    host.build(policy_using("shell.script", body='layer modules { from = "./install.policy"; path = "/modules" }'))
    users = []
    for maker in (made, other):
        host.request("sh", "-c", "true", options=["--layer", f"modules={digest_made(maker)}"])
        users.append(host.run().receipt["job_id"])

    purl = f"pkg:{registry.ecosystem}/bolt"
    for job in (made.receipt["job_id"], users[0]):
        text = work.run("policyrun", "show", job, "--sbom").stdout
        bill = json.loads(text)
        (component,) = bill["components"]
        assert (bill["bomFormat"], component["purl"]) == ("CycloneDX", f"{purl}@1.0.0")
        assert component["hashes"] == [{"alg": "SHA-256", "content": sha256(registry.files[path])}]
        assert bill["vulnerabilities"] == [{"id": "GHSA-mild", "affects": [{"ref": component["bom-ref"]}]}]
    assert osv_scanner(work, registry, advisories, text) == {("bolt", "1.0.0"): {"GHSA-mild"}}

    def found(wanted):
        return {job["job_id"]: job["made_layers"] for job in json.loads(work.run("policyrun", "jobs", "--package", wanted, "--json").stdout)}

    assert found(purl) == found(f"{purl}@1.0.0") == {made.receipt["job_id"]: [digest_made(made)], users[0]: []}
    assert found(f"{purl}@1.0.1") == found(f"{purl}s") == {}
    assert "is not a purl" in work.run("policyrun", "jobs", "--package", "bolt", status=2).stderr
    assert users[0] in work.run("policyrun", "invalidate", made.receipt["job_id"]).stdout


def test_a_layer_that_is_made_again_without_a_download_keeps_its_packages(host, registry):
    url = f"https://{registry.host}{registry.publish('bolt')}"
    text = registry.policy(body='output modules { path = "m"; type = layer }')
    download = f"mkdir /out/m; curl -sfo /dev/null {url}"
    outcomes = [install(host, text, script) for script in (download, download, "mkdir /out/m")]
    assert [purls(outcome) for outcome in outcomes] == [[f"pkg:{registry.ecosystem}/bolt@1.0.0"]] * 3


def test_pip_installs_a_file_whose_link_it_spells_in_another_way(host, network):
    network.configure(host)
    pypi = Pypi(network)
    pypi.publish("bolt", "1!2.0+cpu")
    assert install(host, pypi.policy(), f"pip install -q bolt; {pypi.run('bolt')}").stdout == "bolt 1!2.0+cpu\n"


def test_a_job_that_fails_still_lists_what_it_downloaded(host, registry):
    registry.publish("bolt")
    outcome = install(host, registry.policy(), f"{registry.install('bolt')}; exit 3", status=3)
    assert purls(outcome) == [f"pkg:{registry.ecosystem}/bolt@1.0.0"]
    assert outcome.receipt["job_id"] in host.work.run("policyrun", "jobs", "--package", purls(outcome)[0]).stdout


def test_the_page_on_layers(host, network):
    network.configure(host)
    work, npm = host.work, Npm(network, "npm.example.com")
    npm.publish("bolt")
    import_advisories(work, npm, [advisory("GHSA-1", npm, "nut", ("introduced", "0"))])
    shutil.copytree(PROJECT / "docs/examples/dependencies", work.path, dirs_exist_ok=True)
    locking = install(host, npm.policy(), "echo {} >package.json; npm install bolt >&2; cat package.json; echo ---; cat package-lock.json")
    manifest, lock = locking.stdout.split("---")
    write_files(work, "app", {"package.json": manifest, "package-lock.json": lock, "test/bolt.js": "require('bolt')"})
    shutil.copy(PROJECT / "docs/examples/dependencies/install.policy", work.path)
    assert "pass 1" in work.run("sh", "-ec", *blocks(PROJECT / "docs/layers.md", "sh")).stdout
