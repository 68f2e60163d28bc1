"""What a `packages` block refuses, each with its reason and beside a harmless twin."""

import json

import pytest

from support.jobs import payload_of
from support.network_jobs import API, decisions
from support.registries import Npm, Pypi, advisory, hours_ago, import_advisories, purls, sha256, status_script
from support.session_holder import Refused, opened


def run_script(host, registry, terms, script, options=(), status=0):
    host.build(registry.policy(terms))
    host.request("sh", "-c", script, options=options)
    return host.run(status=status)


def refusals(outcome):
    return " ".join(decision["detail"] for decision in decisions(outcome, allowed=False))


def test_each_bad_package_is_refused_with_its_reason_and_its_twin_installs(host, registry):
    reasons = {
        "denied": "in `deny`",
        "fresh": "is too new",
        "holed": "has the advisory GHSA-hole, which is high",
        "evil": "is malicious (MAL-2026-1)",
        "altered": "was altered",
    }
    paths = {name: registry.publish(name, published=hours_ago(1 if name == "fresh" else 100)) for name in reasons}
    registry.files[paths["altered"]] += b"\0"
    twins = ["denied-not", "aged", "mended", "mild", "whole"]
    for name in twins:
        registry.publish(name, published=hours_ago(73))
    advisories = [
        advisory("GHSA-hole", registry, "holed", ("introduced", "0")),
        advisory("MAL-2026-1", registry, "evil", versions=["1.0.0"], severity=None),
        advisory("GHSA-mend", registry, "mended", ("introduced", "0"), ("fixed", "1.0.0")),
        advisory("GHSA-mild", registry, "mild", ("introduced", "0"), severity="medium"),
    ]
    import_advisories(host.work, registry, advisories)
    script = "".join(f"{registry.install(name)} && echo {name}\n" for name in reasons)
    script += registry.install(" ".join(twins)) + "".join(f" && {registry.run(name)}" for name in twins)
    outcome = run_script(host, registry, 'deny = "denied"; min_age = 3d; severity = medium', script)
    assert outcome.stdout == "".join(f"{name} 1.0.0\n" for name in twins)
    assert purls(outcome) == sorted(f"pkg:{registry.ecosystem}/{name}@1.0.0" for name in twins)
    for name, reason in reasons.items():
        assert reason in refusals(outcome)
        # pip says nothing of a project's page that it was refused.
        assert reason in outcome.stderr or (name, registry.ecosystem) == ("denied", "pypi")
    assert set(registry.downloads) & set(paths.values()) == {paths["altered"]}
    assert not any(line.rstrip("/").endswith("/denied") for line in registry.mock.seen)


def test_an_open_requirement_gets_the_newest_version_that_passes(host, registry):
    for version, hours in [("1.0.0", 900), ("1.1.0", 800), ("1.2.0", 700), ("1.3.0", 1)]:
        registry.publish("bolt", version, hours_ago(hours))
    import_advisories(host.work, registry, [advisory("GHSA-hole", registry, "bolt", versions=["1.2.0"])])
    script = f"{registry.install('bolt')}; {registry.run('bolt')}; ! {registry.install('bolt', '1.2.0')}"
    outcome = run_script(host, registry, "min_age = 7d; severity = low", script)
    assert outcome.stdout == "bolt 1.1.0\n" and "GHSA-hole" in refusals(outcome)


def test_only_allowed_names_pass_in_any_spelling(host, network):
    network.configure(host)
    pypi = Pypi(network)
    paths = [pypi.publish(name) for name in ("team-tools", "Team_Secret", "other")]
    pages = [f"/simple/{name}/" for name in ("Team.Tools", "team-secret", "TEAM_secret", "team.-_secret", "%74eam-secret", "other")]
    outcome = run_script(host, pypi, 'allow = "team-*"; deny = "Team.Secret"', status_script(f"https://{API}{it}" for it in pages + paths))
    assert outcome.stdout.split() == ["200", *["403"] * 5, "200", "403", "403"]


def test_only_metadata_and_listed_files_pass(host, registry):
    path = registry.publish("bolt")
    page = f"{registry.metadata_path}bolt"
    unlisted = path.replace("1.0.0", "1.0.1")
    registry.files[unlisted] = registry.files[path]
    others = ["/", "/-/v1/search?text=x", "/-/whoami", f"{page}?leak=1", f"{page}/1.0.0", f"{path}?leak=1", "/packages/ab/notes.txt", unlisted]
    script = status_script(f"https://{API}{it}" for it in [page, path, *others])
    script += "".join(f"; {status_script([f'https://{API}{page}'])} {options}" for options in ("-X PUT", "-d x", "-X GET -d x"))
    outcome = run_script(host, registry, "", script)
    assert outcome.stdout.split() == ["200", "200", *["403"] * (len(others) + 3)]
    assert {line.rstrip("/") for line in registry.mock.seen} == {f"GET {page}", f"GET {path}"}


def test_a_file_with_no_digest_or_no_date_is_refused(host, network):
    network.configure(host)
    npm = Npm(network)
    paths = [npm.publish(name) for name in ("bare", "undated", "old-style")]
    npm.projects["bare"]["versions"]["1.0.0"]["dist"] = {}
    npm.projects["undated"]["time"] = {}
    del npm.projects["old-style"]["versions"]["1.0.0"]["dist"]["integrity"]
    outcome = run_script(host, npm, "min_age = 1h", status_script(f"https://{API}{path}" for path in paths))
    assert outcome.stdout.split() == ["403", "403", "200"]
    assert "has no SHA digest" in refusals(outcome) and "has no date" in refusals(outcome)


def test_a_lockfile_that_the_tool_wrote_is_all_that_installs(host, registry):
    path = registry.publish("bolt")
    registry.publish("nut")
    if registry.ecosystem == "npm":
        lock = run_script(host, registry, "", "npm install --package-lock-only bolt >&2; cat package-lock.json").stdout
    else:
        lock = f"bolt==1.0.0 \\\n    --hash=sha256:{sha256(registry.files[path])}\n"
    script = f"{registry.install('nut')} || {registry.install('bolt')} && {registry.run('bolt')}"
    for saved in (lock.encode(), b"\xef\xbb\xbf" + lock.replace("\n", "\r\n").encode(), lock.encode("utf-16")):
        host.work.write("project/lock", saved)
        outcome = run_script(host, registry, 'lockfile = "/code/lock"', script, ["--code", "project"])
        assert outcome.stdout == "bolt 1.0.0\n" and "nut 1.0.0 is not in the lockfile" in refusals(outcome)
        assert purls(outcome) == [f"pkg:{registry.ecosystem}/bolt@1.0.0"]
    host.sign_without_policyc({**payload_of(host.work.path / "job.request"), "job_id": "0" * 32, "code": []})
    assert "demands the lockfile /code/lock" in host.refusal()


@pytest.mark.parametrize("terms, has_run", [("", False), ('scripts = true because "it builds an addon"', True)])
def test_npm_runs_install_scripts_only_with_a_reason(host, network, terms, has_run):
    network.configure(host)
    npm = Npm(network)
    npm.publish("bolt", scripts={"postinstall": "touch /work/ran"})
    outcome = run_script(host, npm, terms, f"echo ignore-scripts=false >.npmrc; {npm.install('bolt')} && ls")
    assert ("ran" in outcome.stdout.split()) == has_run


@pytest.mark.parametrize("terms, status", [("", "403"), ('scripts = true because "it has no wheel"', "200")])
def test_a_source_archive_passes_only_with_a_reason(host, network, terms, status):
    network.configure(host)
    pypi = Pypi(network)
    assert run_script(host, pypi, terms, status_script([f"https://{API}{pypi.publish('bolt', is_source=True)}"])).stdout.strip() == status


def test_scanning_needs_advisories_that_are_there_fresh_and_whole(host, registry):
    host.build(registry.policy("severity = high; database_age = 2d"))
    host.request("sh", "-c", "true")
    assert "has no advisories" in host.refusal()
    stale = advisory("GHSA-1", registry, "bolt", ("introduced", "0"), modified=hours_ago(49))
    import_advisories(host.work, registry, [stale])
    assert "too old" in host.refusal()
    import_advisories(host.work, registry, [stale], "--as-of", hours_ago(47))
    index = host.work.home / "advisories" / registry.ecosystem
    whole = index.read_bytes()
    index.write_bytes(whole[:-5])
    assert "is damaged" in host.refusal()
    index.write_bytes(whole)
    assert registry.ecosystem in json.dumps(host.run().receipt["advisories"])


def test_a_malicious_version_is_refused_though_the_policy_asks_for_no_scanning(host, registry):
    paths = [registry.publish(name) for name in ("evil", "holed")]
    advisories = [advisory("MAL-1", registry, "evil", severity=None), advisory("GHSA-1", registry, "holed", ("introduced", "0"))]
    import_advisories(host.work, registry, advisories)
    outcome = run_script(host, registry, "", status_script(f"https://{API}{path}" for path in paths))
    assert outcome.stdout.split() == ["403", "200"]
    assert outcome.receipt["packages"][0]["advisories"] == ["GHSA-1"]


def test_each_step_of_a_session_is_scanned_with_the_advisories_of_that_moment(host, network):
    network.configure(host)
    npm = Npm(network)
    download = status_script([f"https://{API}{npm.publish('bolt')}"])
    harmless = advisory("GHSA-1", npm, "nut", ("introduced", "0"))
    import_advisories(host.work, npm, [harmless])
    with opened(host, body=f'packages deps {{ ecosystem = npm; registry = "{API}"; severity = low }}') as holder:
        assert holder.shell(download)["stdout"] == "200\n"
        import_advisories(host.work, npm, [advisory("MAL-1", npm, "bolt", severity=None)])
        assert holder.shell(download)["stdout"] == "403\n"
        import_advisories(host.work, npm, [harmless], "--as-of", hours_ago(200))
        with pytest.raises(Refused, match="too old"):
            holder.shell(download)


def test_a_redirect_leads_only_where_the_policy_allows(host, network):
    network.configure(host)
    npm = Npm(network)
    path = npm.publish("bolt")
    elsewhere = network.serve("other.example.test")
    npm.mock.answer = lambda request: request.redirect("https://other.example.test/x") if request.target == path else npm.answer(request)
    assert run_script(host, npm, "", status_script([f"https://{API}{path}"])).stdout.strip() in ("403", "502")
    assert elsewhere.seen == []
