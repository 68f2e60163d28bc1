"""OSV exports, and verdicts beside osv-scanner's."""

import json
import random
import re

import pytest

from support.network_jobs import API
from support.registries import Npm, Pypi, advisory, export_of, import_advisories, zipped

VERSIONS = {
    "npm": """0.0.1 0.9.0 1.0.0-0 1.0.0-2 1.0.0-10 1.0.0-alpha 1.0.0-alpha.1 1.0.0-alpha.beta 1.0.0-beta.2 1.0.0-beta.11 1.0.0-rc.1
        1.0.0 1.0.1 1.2.0 1.10.0 2.0.0-next.1 2.0.0 10.0.0""".split(),
    "pypi": """0.1 0.9 1.0.dev1 1.0a1.dev2 1.0a1 1.0a2 1.0a10 1.0b1 1.0b1.post1 1.0rc1 1.0 1.0.post1.dev1 1.0.post1 1.0.1 1.2 1.10
        2.0.0rc1 2 2024.1 1!0.1""".split(),
}


def random_events(chance, versions):
    """One or two ranges, which may be open at either end."""
    bounds = [versions[index] for index in sorted(chance.sample(range(len(versions)), chance.randint(1, 4)))]
    if chance.random() < 0.3:
        bounds[0] = "0"
    end = chance.choice(["fixed", "last_affected"])
    return [(end if index % 2 else "introduced", bound) for index, bound in enumerate(bounds)]


def test_verdicts_agree_with_osv_scanner(host, registry, osv_scanner):
    chance, versions = random.Random(22), VERSIONS[registry.ecosystem]
    names = [f"p{number}" for number in range(30)]
    advisories = [advisory(f"GHSA-{name}", registry, name, *random_events(chance, versions)) for name in names[:-2]]
    advisories.append(advisory(f"GHSA-{names[-2]}", registry, names[-2], versions=versions[::3]))
    advisories.append(advisory("GHSA-withdrawn", registry, names[-1], ("introduced", "0"), withdrawn="2024-01-01T00:00:00Z"))
    import_advisories(host.work, registry, advisories)
    paths = {(name, version): registry.publish(name, version) for name in names for version in versions}

    host.work.write("urls", "".join(f'url = "https://{API}{path}"\noutput = /dev/null\n' for path in paths.values()))
    host.build(registry.policy("severity = none"))
    host.request("sh", "-c", "curl -gs --suppress-connect-headers -K /code/urls -D - | grep ^HTTP", options=["--code", "urls"])
    lines = host.run().stdout.splitlines()
    assert len(lines) == len(paths)
    ours = {package: set(re.findall(r"GHSA-\w+", line)) for package, line in zip(paths, lines) if " 200 " not in line}

    components = [{"type": "library", "name": name, "version": version, "purl": f"pkg:{registry.ecosystem}/{name}@{version}"} for name, version in paths]
    bill = json.dumps({"bomFormat": "CycloneDX", "specVersion": "1.6", "components": components})
    assert ours == osv_scanner(host.work, registry, advisories, bill)
    assert len(paths) / 4 < len(ours) < len(paths) * 3 / 4


def test_an_export_reads_the_same_however_it_is_saved(work):
    one = advisory("GHSA-1", Pypi, "Bolt_Kit", ("introduced", "1"), ("fixed", "2"))
    import_advisories(work, Pypi, [one])
    index = work.home / "advisories/pypi"
    clean = index.read_bytes()
    text = json.dumps(one, indent=2)
    work.write("folder/deep/GHSA-1.json", b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    work.write("folder/README.md", "About these")
    work.write("wide/GHSA-1.json", text.replace('"PyPI"', '"pypi "').replace("_Kit", "_Kit ").encode("utf-16"))
    work.write("finder.zip", zipped({"osv/GHSA-1.json": text, "__MACOSX/osv/._GHSA-1.json": "\0\5\26\7"}))
    work.run("zip", "-qr", "tool.zip", "folder")
    for path in ("folder", "wide", "finder.zip", "tool.zip"):
        index.unlink()
        assert "1 advisory" in work.run("policyrun", "advisories", "import", "PyPI", path).stdout
        assert index.read_bytes() == clean
    assert work.run("policyrun", "advisories", "list").stdout.startswith("npm: none\npypi: 1 advisory")


GOOD = advisory("GHSA-1", Npm, "bolt", ("introduced", "0"))
BAD_EXPORTS = {
    "has no advisory for npm": export_of([advisory("GHSA-2", Pypi, "bolt", ("introduced", "0"))]),
    "broken.json": zipped({"GHSA-1.json": json.dumps(GOOD), "broken.json": "{"}),
    "has no `introduced`": export_of([GOOD, advisory("GHSA-2", Npm, "nut", ("fixed", "1.0.0"))]),
    "`modified` is not a time": export_of([{**GOOD, "modified": "yesterday"}]),
    "cut.zip": export_of([GOOD, {**GOOD, "id": "GHSA-2"}])[:-30],
    "page.zip": b"<html>Not found</html>",
}


@pytest.mark.parametrize("cause", BAD_EXPORTS)
def test_a_bad_export_is_refused_and_the_earlier_one_stays(work, cause):
    import_advisories(work, Npm, [GOOD])
    before = (work.home / "advisories/npm").read_bytes()
    path = work.write(cause if cause.endswith(".zip") else "bad.zip", BAD_EXPORTS[cause])
    assert cause in work.run("policyrun", "advisories", "import", "npm", path, status=2).stderr
    assert (work.home / "advisories/npm").read_bytes() == before
