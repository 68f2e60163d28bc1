"""Mock npm and Python registries, the packages on them, and advisories against those."""

import base64
import datetime
import gzip
import hashlib
import html
import io
import json
import tarfile
import zipfile
from urllib.parse import unquote

from support.network_jobs import API
from support.profile_jobs import policy_using

LONG_AGO = "2020-01-01T00:00:00.000Z"
CVSS = {
    "low": "CVSS:3.1/AV:N/AC:H/PR:N/UI:R/S:U/C:L/I:N/A:N",
    "medium": "CVSS:3.1/AV:N/AC:L/PR:N/UI:R/S:C/C:L/I:L/A:N",
    "high": "CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:H/I:N/A:N",
    "critical": "CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:H/I:H/A:H",
}


def hours_ago(hours):
    return (datetime.datetime.now(datetime.timezone.utc) - datetime.timedelta(hours=hours)).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def sha256(content):
    return hashlib.sha256(content).hexdigest()


def tarball(files, top):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(f"{top}/{name}")
            entry.size = len(text.encode())
            archive.addfile(entry, io.BytesIO(text.encode()))
    return gzip.compress(packed.getvalue(), mtime=0)


def zipped(files):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(zipfile.ZipInfo(name), text)
    return packed.getvalue()


class Registry:
    """`files` holds what is served under each path, so a test can alter it after its digest is listed."""

    def __init__(self, network, host=API, path=""):
        self.host, self.path = host, path
        self.files, self.projects = {}, {}
        self.mock = network.serve(host, self.answer)

    def answer(self, request):
        path = unquote(request.target)
        if path in self.files:
            return request.reply(body=self.files[path])
        name = path.removeprefix(self.metadata_path).strip("/")
        if not path.startswith(self.metadata_path) or name not in self.projects:
            return request.reply(404)
        kind, text = self.metadata(name, request.headers.get("Accept", ""))
        return request.reply(body=gzip.compress(text.encode()), headers={"Content-Type": kind, "Content-Encoding": "gzip"})

    @property
    def downloads(self):
        return [request.target for request in self.mock.requests if unquote(request.target) in self.files]

    def policy(self, terms="", body=""):
        return policy_using(self.profile, body=f"packages {self.block} {{\n{terms}\n}}\n{body}")


class Npm(Registry):
    ecosystem, osv_name, block = "npm", "npm", "npm"

    @property
    def metadata_path(self):
        return f"{self.path}/"

    @property
    def profile(self):
        return f'node.npm(registry = "{f"https://{self.host}{self.path}/" if self.path else self.host}")'

    def publish(self, name, version="1.0.0", published=LONG_AGO, needs=(), files=None, **members):
        """Gives the path of its file. It has a command of its own name, which prints its version."""
        short = name.split("/")[-1]
        manifest = {"name": name, "version": version, "bin": {short: "cli.js"}, "dependencies": dict.fromkeys(needs, "*"), **members}
        sources = {"index.js": f"module.exports = '{version}'", "cli.js": f"#!/usr/bin/env node\nconsole.log('{short}', require('.'))"}
        path = f"{self.path}/{name}/-/{short}-{version}.tgz"
        content = self.files[path] = tarball({"package.json": json.dumps(manifest), **sources, **(files or {})}, "package")
        integrity = "sha512-" + base64.b64encode(hashlib.sha512(content).digest()).decode()
        dist = {"tarball": f"https://{self.host}{path}", "integrity": integrity, "shasum": hashlib.sha1(content).hexdigest()}
        project = self.projects.setdefault(name, {"name": name, "versions": {}, "time": {}})
        project["versions"][version] = {**manifest, "dist": dist, "hasInstallScript": "scripts" in members}
        project["time"][version] = published
        project["dist-tags"] = {"latest": version}
        return path

    def metadata(self, name, accepted):
        brief = "application/vnd.npm.install-v1+json"
        if accepted.startswith(brief):
            return brief, json.dumps({key: value for key, value in self.projects[name].items() if key != "time"})
        return "application/json", json.dumps(self.projects[name])

    @staticmethod
    def install(name, version=None):
        return f"npm install --loglevel error {name}{f'@{version}' if version else ''} >/dev/null"

    @staticmethod
    def run(name):
        return f"node_modules/.bin/{name}"


class Pypi(Registry):
    ecosystem, osv_name, block = "pypi", "PyPI", "pip"
    speaks_json = True

    @property
    def metadata_path(self):
        return f"{self.path}/simple/"

    @property
    def profile(self):
        if not self.path:
            return f'python.pip_by_name(index = "{self.host}", files = "{self.host}")'
        url = f"https://{self.host}{self.path}"
        return f'python.pip_by_name(index = "{url}/simple/", files = "{self.host}", file_paths = "{self.path}/packages/**")'

    def publish(self, name, version="1.0.0", published=LONG_AGO, needs=(), files=None, is_source=False):
        """Gives the path of its file. It has a command of its own name, which prints its version."""
        module = name.replace("-", "_").lower()
        facts = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n" + "".join(f"Requires-Dist: {it}\n" for it in needs)
        sources = {f"{module}.py": f"VERSION = '{version}'\ndef main(): print('{name}', VERSION)", **(files or {})}
        about = {
            "METADATA": facts,
            "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
            "entry_points.txt": f"[console_scripts]\n{name} = {module}:main\n",
            "RECORD": "",
        }
        stem = f"{module}-{version}"
        path = f"{self.path}/packages/ab/{stem}" + (".tar.gz" if is_source else "-py3-none-any.whl")
        wheel = zipped({**sources, **{f"{stem}.dist-info/{file}": text for file, text in about.items()}})
        content = self.files[path] = tarball({"PKG-INFO": facts, **sources}, stem) if is_source else wheel
        listed = {"filename": path.split("/")[-1], "url": path, "hashes": {"sha256": sha256(content)}, "upload-time": published}
        self.projects.setdefault(module.replace("_", "-"), []).append(listed)
        return path

    def metadata(self, name, accepted):
        kind, files = "application/vnd.pypi.simple.v1+json", self.projects[name]
        if self.speaks_json and kind in accepted:
            return kind, json.dumps({"meta": {"api-version": "1.1"}, "name": name, "files": files})
        links = [f'<a href="../../{html.escape(it["url"][1:])}#sha256={it["hashes"]["sha256"]}">{it["filename"]}</a><br>' for it in files]
        return "text/html", f"<!DOCTYPE html><html><body>{''.join(links)}</body></html>"

    @staticmethod
    def install(name, version=None):
        return f"pip install -q {name}{f'=={version}' if version else ''}"

    @staticmethod
    def run(name):
        return f"python3 site/bin/{name}"


def advisory(identifier, registry, name, *events, severity="high", versions=(), **more):
    """Each of `events` is a pair such as ("fixed", "1.2.0")."""
    kind = "SEMVER" if registry.ecosystem == "npm" else "ECOSYSTEM"
    ranges = [{"type": kind, "events": [dict([event]) for event in events]}] if events else []
    affected = {"package": {"ecosystem": registry.osv_name, "name": name}, "ranges": ranges, "versions": list(versions)}
    rated = {"severity": [{"type": "CVSS_V3", "score": CVSS[severity]}]} if severity else {}
    return {"schema_version": "1.6.0", "id": identifier, "modified": hours_ago(1), "affected": [affected], **rated, **more}


def export_of(advisories):
    return zipped({f"{each['id']}.json": json.dumps(each) for each in advisories})


def import_advisories(work, registry, advisories, *options, **keywords):
    work.write("all.zip", export_of(advisories))
    return work.run("policyrun", "advisories", "import", registry.ecosystem, "all.zip", *options, **keywords)


def purls(outcome):
    return sorted(package["purl"] for package in outcome.receipt.get("packages", []))


def status_script(urls):
    """For curl: prints each URL's status on a line."""
    return "curl -gs -w '%{http_code}\\n' " + " ".join(f"-o /dev/null '{url}'" for url in urls)
