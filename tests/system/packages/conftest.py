import json

import pytest

from support.harness import BUILD
from support.registries import Npm, Pypi, export_of


@pytest.fixture(params=[Npm, Pypi], ids=["npm", "pypi"])
def registry(request, host, network):
    network.configure(host)
    return request.param(network)


@pytest.fixture
def osv_scanner():
    """Scans a CycloneDX text with no network, and gives the advisories of each name and version that has any."""
    program = BUILD / "tools/bin/osv-scanner"
    if not program.exists():
        pytest.skip("osv-scanner is not installed")

    def scan(work, registry, advisories, bill):
        work.write(f"osv/osv-scanner/{registry.osv_name}/all.zip", export_of(advisories))
        environment = {**work.environment, "OSV_SCANNER_LOCAL_DB_CACHE_DIRECTORY": str(work.path / "osv")}
        command = [program, "scan", "source", "--offline", "--format", "json", "-L", work.write("bom.cdx.json", bill)]
        (result,) = json.loads(work.run("unshare", "-n", *command, env=environment, status=1).stdout)["results"]
        return {(it["package"]["name"], it["package"]["version"]): {each["id"] for each in it["vulnerabilities"]} for it in result["packages"]}

    return scan
