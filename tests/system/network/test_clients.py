"""Ordinary clients work inside a job with no special flags, whether or not they have proxy variables."""

import base64
import hashlib
import io
import json
import subprocess
import tarfile

import pytest

from support.network_jobs import API, PLAIN, TOKEN, bolt_wheel, count, decisions, denied, grant, secrets, serve_files

ANY_GET = 'allow GET "/**"'
UNSET = "unset HTTP_PROXY HTTPS_PROXY NO_PROXY http_proxy https_proxy no_proxy\n"


@pytest.fixture(params=["", UNSET], ids=["proxy variables", "none"])
def shell(request, host, network):
    """Runs a script in which the broker must refuse nothing."""
    network.configure(host, secrets=secrets(host, API))

    def run(script, body, options=()):
        outcome = host.shell(f"set -e\n{request.param}{script}", body, options)
        assert (denied(outcome), decisions(outcome, allowed=False)) == ([], [])
        return outcome

    return run


def test_curl(shell, network):
    api = network.serve(API, lambda request: request.reply(body=f"{len(request.body)}\n"))
    network.serve(API, address=api.address, tls=False)
    # Above 1 MiB, curl waits for "100 Continue".
    script = f"curl -sS https://{API}/a\nhead -c 2000000 /dev/zero | curl -sS --data-binary @- https://{API}/b\ncurl -sS http://{API}/c"
    outcome = shell(script, grant('allow [GET, POST] "/*"', "upload = 2MB") + grant(ANY_GET, PLAIN, name="plain"))
    assert (outcome.stdout, count(outcome, status=200)) == ("0\n2000000\nok", 3)


def test_urllib_with_strict_certificate_checks(shell, network):
    network.serve(API)
    program = (
        "import ssl, urllib.request; context = ssl.create_default_context(); "
        "context.verify_flags |= ssl.VERIFY_X509_STRICT; "
        f'print(urllib.request.urlopen("https://{API}/", context=context).read())'
    )
    assert shell(f"python3 -c '{program}'", grant(ANY_GET)).stdout == "b'ok'\n"


def test_nodes_fetch(shell, network):
    network.serve(API)
    program = f'fetch("https://{API}/").then(response => response.text()).then(console.log)'
    assert shell(f"node -e '{program}'", grant(ANY_GET)).stdout == "ok\n"


def test_a_jobs_own_server_is_not_behind_the_proxy(shell):
    server = "python3 -m http.server --bind 127.0.0.1 8000 2>/dev/null >/dev/null &"
    script = f"echo mine > a; {server}\nuntil curl -sf http://localhost:8000/a; do sleep 0.05; done"
    outcome = shell(script, grant(ANY_GET) + "limits { time = 20s }")
    assert (outcome.stdout, decisions(outcome)) == ("mine\n", [])


def test_git_clone_with_a_basic_credential(shell, host, network):
    work = host.work
    work.write("library/README", "A library\n")
    work.run("sh", "-ec", "cd library; git init -q; git add .; git -c user.name=a -c user.email=a@example.test commit -qm a")
    basic = base64.b64encode(f"robot:{TOKEN}".encode()).decode()

    def backend(request):
        if request.headers["Authorization"] != f"Basic {basic}":
            return request.reply(401, headers={"WWW-Authenticate": "Basic"})
        path, _, query = request.target.partition("?")
        variables = {
            "GIT_PROJECT_ROOT": work.path, "GIT_HTTP_EXPORT_ALL": "1", "PATH_INFO": path, "QUERY_STRING": query,
            "REQUEST_METHOD": request.method, "CONTENT_TYPE": request.headers.get("Content-Type", ""),
            "GIT_PROTOCOL": request.headers.get("Git-Protocol", ""),
        }  # fmt: skip
        printed = subprocess.check_output(["git", "http-backend"], input=request.body, env=work.environment | variables)
        head, _, body = printed.partition(b"\r\n\r\n")
        return request.stream([body], dict(line.split(": ", 1) for line in head.decode().splitlines()))

    network.serve(API, backend)
    rules = ['allow GET "/library/info/refs"', 'allow POST "/library/git-upload-pack"', 'query = ["service"]']
    body = 'secret token { purpose = "A test"; basic = "robot"; lifetime = 5min }\n' + grant(*rules, "credential = token")
    outcome = shell(f"git clone -q https://{API}/library\ncat library/README", body)
    assert outcome.stdout == "A library\n"
    assert count(outcome, credential="token", status=200) == count(outcome) >= 2


def test_pip_install_with_hashes(shell, host, network):
    wheel = bolt_wheel()
    path = "/files/bolt-1.0-py3-none-any.whl"
    files = {"/simple/bolt/": ("text/html", f'<!DOCTYPE html><a href="{path}">bolt</a>'), path: ("application/zip", wheel)}
    api = serve_files(network, files)
    digest = hashlib.sha256(wheel).hexdigest()
    host.work.write("requirements.txt", f"--index-url https://{API}/simple\nbolt==1.0 --hash=sha256:{digest}\n")
    script = "python3 -m pip install -q --require-hashes -r /code/requirements.txt --target site\npython3 site/bolt.py"
    assert shell(script, grant(ANY_GET), ["--code", "requirements.txt"]).stdout == "installed\n"
    assert api.seen == [f"GET {target}" for target in files]


def test_npm_ci_with_a_scoped_package(shell, host, network):
    package = {"name": "@team/bolt", "version": "1.0.0"}
    tarball = io.BytesIO()
    with tarfile.open(fileobj=tarball, mode="w:gz") as archive:
        for name, text in [("package.json", json.dumps(package)), ("index.js", "installed\n")]:
            entry = tarfile.TarInfo(f"package/{name}")
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    integrity = "sha512-" + base64.b64encode(hashlib.sha512(tarball.getvalue()).digest()).decode()
    path = "/@team/bolt/-/bolt-1.0.0.tgz"
    versions = {"1.0.0": {**package, "dist": {"tarball": f"https://{API}{path}", "integrity": integrity}}}
    listing = json.dumps({"name": "@team/bolt", "dist-tags": {"latest": "1.0.0"}, "versions": versions})
    api = serve_files(network, {"/@team%2fbolt": ("application/json", listing), path: ("application/gzip", tarball.getvalue())})

    project = {"name": "job", "dependencies": {"@team/bolt": "1.0.0"}}
    # With no `resolved` address in the lock file, npm asks for the package's listing.
    packages = {"": project, "node_modules/@team/bolt": {"version": "1.0.0", "integrity": integrity}}
    host.work.write("project/package.json", json.dumps(project))
    host.work.write("project/package-lock.json", json.dumps({"name": "job", "lockfileVersion": 3, "packages": packages}))
    # A folder's own .npmrc would be left out of the job.
    host.work.write("project/npmrc", f"registry=https://{API}/\naudit=false\nupdate-notifier=false\n")
    script = "cp -r /code project; chmod u+w project; cd project; cp npmrc .npmrc; npm ci >&2; cat node_modules/@team/bolt/index.js"
    assert shell(script, grant('allow GET ["/@team%2fbolt", "/@team/bolt/**"]'), ["--code", "project"]).stdout == "installed\n"
    assert set(api.seen) == {"GET /@team%2fbolt", f"GET {path}"}


def test_a_policys_own_env_beats_the_runtimes(host, network):
    script = "echo $HTTPS_PROXY $NO_PROXY $SSL_CERT_FILE"
    outcome = host.shell(script, grant(ANY_GET) + 'process { env NO_PROXY = "mine" }')
    assert outcome.stdout == "http://127.0.77.1:3128 mine /run/job/ca.pem\n"
