"""What a compile may read, what it says about it, and which policies `check` finds."""

import base64
import hashlib
import json
import os
import shutil
import threading

import pytest
from cryptography.hazmat.primitives import serialization as saving
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from cryptography.hazmat.primitives.serialization import pkcs12

from support.harness import git
from support.jobs import policy
from support.lsp import converse, opening, request

SECRET = "hunter2marker"
BROKEN = policy("limits { memory = 1M }")
NETWORK = 'network %s { purpose = "p"; host = "%s"; %s }'


def verify(name, verifier="v.policy", title="v"):
    return f'verify {title} {{ policy = "{verifier}"; code = "{name}"; command = ["sh"] }}'


def output(setting, title="r"):
    return f'output {title} {{ path = "r.json"; type = json; {setting} }}'


# For each way to name a file: the policy that does so, the file's ending, and content that fits.
FROZEN = {
    "code": (lambda name: policy(verify(name)), ".sh", "exit 0\n"),
    "schema": (lambda name: policy(output(f'schema = "{name}"')), ".json", '{"type": "object"}'),
    "scan": (lambda name: policy(output(f'scan = "{name}"')), ".yar", "rule a { condition: false }"),
    "request": (
        lambda name: policy(NETWORK % ("n", "a.test", f'allow POST "/" {{ schema = "{name}" }}')),
        ".json",
        '{"type": "object"}',
    ),
}
POLICIES = {
    "import": (lambda name: f'import "{name}" as other\n' + policy(), ".policy", "const a = 1\n"),
    "verifier": (lambda name: policy(f'verify v {{ policy = "{name}"; command = ["sh"] }}'), ".policy", policy()),
}
NAMED = FROZEN | POLICIES


class Repository:
    """`repo` inside the workspace, so that there is somewhere outside it."""

    def __init__(self, work):
        self.work = work
        self.path = work.path / "repo"
        self.write("v.policy", policy())
        self.write("job.policy", policy())
        git(work, "init", "-q", "repo")
        self.commit()

    def write(self, name, content):
        return self.work.write(os.path.normpath(f"repo/{name}"), content)

    def link(self, name, target):
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        path.symlink_to(target)

    def commit(self):
        git(self.work, "-C", "repo", "add", "-A")
        git(self.work, "-C", "repo", "commit", "-qm", "A change")

    def run(self, *words, status=0):
        return self.work.run("policyc", *words, status=status, cwd=self.path)

    def findings(self, *words):
        result = self.run("check", *words, "--format", "json", status=None)
        report = json.loads(result.stdout)
        assert SECRET not in result.stdout + result.stderr
        assert (result.returncode == 0) == (report == {"diagnostics": [], "unreadable": []})
        return [(it["policy"], it["code"]) for it in report["diagnostics"]] + report["unreadable"]

    def codes(self, *words):
        return [code for _, code in self.findings(*words)]


@pytest.fixture
def repo(work):
    return Repository(work)


@pytest.mark.parametrize("kind", NAMED)
def test_no_path_leaves_the_root(repo, kind):
    naming, ending, content = NAMED[kind]
    file = "x" + ending
    outside = repo.write(f"../outside/{file}", content)
    repo.write(f"lib/{file}", content)
    repo.link("up" + ending, f"../outside/{file}")
    repo.link("absolute" + ending, outside)
    repo.link("back" + ending, f"../repo/lib/{file}")
    repo.link("out", "../outside")
    repo.link("lib/top", "..")
    repo.link("climbing" + ending, f"lib/top/../outside/{file}")
    repo.link("near" + ending, f"lib/top/lib/{file}")
    repo.link("whole" + ending, repo.path / "lib" / file)
    links = [name + ending for name in ("up", "absolute", "back", "climbing")]
    for name in [*links, f"../outside/{file}", f"out/{file}", f"../repo/lib/{file}", f"../absent{ending}"]:
        repo.write("job.policy", naming(name))
        assert repo.codes("job.policy") == ["outside-root"], name
        assert "absent" in name or repo.codes("job.policy", "--root", "..") == [], name
    for name in [f"lib/{file}", "near" + ending, "whole" + ending, f"out/../lib/{file}"]:
        repo.write("job.policy", naming(name))
        assert repo.codes("job.policy") == [], name


def test_a_refused_file_is_not_opened(repo):
    repo.write("../ci.env", SECRET)
    repo.write(".env", SECRET)
    repo.write("plain.sh", "exit 0")
    repo.link("leak.policy", ".env")
    repo.write("job.policy", policy("\n".join(verify(name, title=f"v{n}") for n, name in enumerate(["../ci.env", ".env", "plain.sh"]))))
    traced = ["strace", "-f", "-s4096", "-e", "trace=open,openat,openat2", "-o", "../trace"]
    repo.work.run(*traced, "policyc", "check", ".", cwd=repo.path, status=1)
    opened = (repo.work.path / "trace").read_text()
    assert "plain.sh" in opened and ".env" not in opened


def test_a_link_that_is_swapped_in_is_not_followed(repo):
    repo.write("../outside/x.sh", SECRET)
    repo.write("real/x.sh", "exit 0")
    repo.link("out", "../outside")
    repo.write("job.policy", policy(verify("lib/x.sh")))
    is_done = threading.Event()

    def swap():
        while not is_done.is_set():
            for name in ("real", "out"):
                os.rename(repo.path / name, repo.path / "lib")
                os.rename(repo.path / "lib", repo.path / name)

    swapper = threading.Thread(target=swap)
    swapper.start()
    bundles = []
    try:
        # Until the real folder has been read too. Runs that all failed would show nothing.
        while len(bundles) < 100 or (not any(bundles) and len(bundles) < 2000):
            bundles.append(repo.run("emit", "job.policy", "--target", "bundle", status=None).stdout)
    finally:
        is_done.set()
        swapper.join()
    assert not any(base64.b64encode(SECRET.encode()).decode() in bundle for bundle in bundles)
    assert any(base64.b64encode(b"exit 0").decode() in bundle for bundle in bundles)


@pytest.mark.parametrize("kind", FROZEN)
def test_no_dot_file_is_frozen(repo, kind):
    naming, _, content = FROZEN[kind]
    for name in (".env", ".aws/config", ".git/token", "a/.b/c", "plain.txt", "a..b/c.d"):
        repo.write(name, content)
    repo.link("innocent", ".env")
    repo.link("folder", ".aws")
    repo.link(".alias", "plain.txt")
    for name in (".env", ".aws/config", ".git/token", "a/.b/c", "innocent", "folder/config", ".absent"):
        repo.write("job.policy", naming(name))
        assert repo.codes("job.policy") == ["private-file"], name
    for name in ("./plain.txt", ".alias", "a..b/c.d"):
        repo.write("job.policy", naming(name))
        assert repo.codes("job.policy") == [], name


def test_dots_count_from_the_file_that_names_it(repo):
    repo.write(".github/check.sh", "exit 0")
    repo.write(".github/own.policy", policy(verify("check.sh", "../v.policy")))
    repo.write(".github/lib.policy", "profile checked { %s }" % verify("check.sh", "../v.policy"))
    imported = 'import ".github/lib.policy"\n'
    repo.write("job.policy", imported + policy("use lib.checked"))
    assert repo.codes(".") == []
    repo.write("job.policy", imported + policy("use lib.checked\n" + verify(".github/check.sh", title="w")))
    assert "private-file" in repo.codes("job.policy")
    repo.write(".github/lib.policy", "profile shaped(file: string) { %s }" % output("schema = file"))
    repo.write(".github/s.json", "{}")
    repo.write("job.policy", imported + policy('use lib.shaped(file = ".github/s.json")'))
    assert repo.codes("job.policy") == ["private-file"]


@pytest.mark.parametrize("kind", POLICIES)
def test_only_a_policy_is_read_as_one(repo, kind):
    naming, _, content = POLICIES[kind]
    repo.write("notes.txt", SECRET)
    repo.write("real.policy", content)
    repo.link("leak.policy", "notes.txt")
    repo.link("alias", "real.policy")
    for name, codes in [("notes.txt", ["not-a-policy"]), ("leak.policy", ["not-a-policy"]), ("alias", [])]:
        repo.write("job.policy", naming(name))
        assert repo.codes("job.policy") == codes


@pytest.fixture
def commands(repo):
    """Each command that reads a policy, for a name."""
    repo.run("keygen", "../publisher")
    repo.run("build", "v.policy", "--key", "../publisher.key", "-o", "../v.bundle")
    repo.run("emit", "v.policy", "--target", "bpf", "-o", "../v.bpf")
    return lambda name: [
        ["check", name],
        ["check", "v.policy", "--within", name],
        ["diff", name, "v.policy"],
        ["diff", "v.policy", name],
        ["query", name, "read", "/usr"],
        ["emit", name, "--target", "mounts"],
        ["prove", name, "--bpf", "../v.bpf"],
        ["build", name, "--key", "../publisher.key", "-o", "../job.bundle"],
        ["sign", "../job.bundle" if name == "job.policy" else "../v.bundle", "--source", name, "--key", "../publisher.key"],
        ["run", name, "--", "sh", "-c", ":"],
        ["learn", name, "--", "sh", "-c", ":"],
    ]


def test_no_command_quotes_a_file_that_passes_for_a_policy(repo, commands):
    repo.write(".env", f"A={SECRET}\n")
    repo.write("../outside.policy", f"A={SECRET}\n")
    repo.link("leak.policy", ".env")
    repo.link("far.policy", "../outside.policy")
    for name, cause in [("leak.policy", "does not end in `.policy`"), (".env", "does not end in"), ("far.policy", "`--root DIR`")]:
        for words in [*commands(name), ["fmt", name]]:
            result = repo.run(*words, status=None)
            assert result.returncode != 0 and cause in result.stderr, words
            assert SECRET not in result.stdout + result.stderr
    for form in ("text", "json", "sarif", "github"):
        result = repo.run("check", ".", "--format", form, status=1)
        assert "not-a-policy" in result.stdout + result.stderr and SECRET not in result.stdout + result.stderr


def test_every_command_takes_a_root(repo, commands):
    repo.write("../team.policy", "const a = 1")
    repo.write("job.policy", 'import "../team.policy"\n' + policy())
    for words in commands("job.policy"):
        repo.run(words[0], "--root", "..", *words[1:])
        assert "error[outside-root]" in repo.run(*words, status=None).stderr, words
    repo.link("far.policy", "../team.policy")
    repo.run("fmt", "far.policy", "--root", "..")
    assert "cannot read polices: No such file" in repo.run("check", "polices", status=2).stderr
    assert "--root: cannot open absent" in repo.run("check", "v.policy", "--root", "absent", status=2).stderr


def test_the_root_is_the_option_or_the_repository_or_the_folder(repo):
    repo.write("lib/team.policy", "const a = 1")
    repo.write("jobs/job.policy", 'import "../lib/team.policy"\n' + policy())
    assert repo.codes("jobs") == []
    assert repo.codes("jobs", "--root", "jobs") == ["outside-root"]
    assert repo.codes("v.policy", "--root", "jobs") == ["outside-root"]
    shutil.rmtree(repo.path / ".git")
    assert "help: move the file inside, or give `--root DIR`" in repo.run("check", ".", status=1).stderr
    assert repo.codes(".", "--root", ".") == []
    repo.write(".git", "gitdir: /nowhere\n")
    assert repo.codes("jobs") == []


def test_a_ceiling_and_an_old_side_elsewhere_have_their_own_roots(repo):
    repo.write("../base/team.policy", "const a = 1")
    repo.write("../base/ceiling.policy", 'import "team.policy"\n' + policy())
    assert repo.codes("job.policy", "--root", ".", "--within", "../base/ceiling.policy") == []
    assert repo.run("diff", "../base/ceiling.policy", "job.policy", "--root", ".").stdout == "no change\n"
    repo.write("../base/ceiling.policy", 'import "../repo/v.policy"\n' + policy())
    said = repo.run("check", "job.policy", "--root", ".", "--within", "../base/ceiling.policy", status=2).stderr
    assert "error[outside-root]" in said


def test_a_link_in_a_repository_cannot_move_the_root(repo):
    repo.write("../other/.git/HEAD", "")
    repo.write("../other/job.policy", policy())
    repo.link("policies", "../other")
    assert repo.codes("policies/job.policy") == ["outside-root"]
    assert repo.codes("policies/job.policy", "--root", "policies") == ["outside-root"]
    assert "a link that leaves its repository" in repo.findings("policies")[0]
    assert repo.codes("../other/job.policy") == []
    (repo.work.path / "shortcut").symlink_to("repo")
    assert repo.codes("../shortcut/job.policy") == []


def test_a_planted_repository_widens_no_root_and_brings_no_base(repo):
    repo.write("../ci.env", SECRET)
    repo.write("jobs/job.policy", policy())
    repo.commit()
    repo.write("jobs/job.policy", policy("limits { memory = 9GiB }"))
    for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "Forged"], ["config", "core.worktree", repo.work.path]):
        git(repo.work, "-C", "repo/jobs", *words)
    for words in (["."], ["jobs"], ["jobs/job.policy"], ["jobs", "--root", "jobs"]):
        assert repo.codes(*words, "--base", "HEAD") == ["widening"]
    repo.write("jobs/v.policy", policy())
    repo.write("jobs/job.policy", policy(verify("../../ci.env")))
    assert repo.codes("jobs/job.policy") == ["outside-root"]


@pytest.mark.parametrize("target", [".env", "notes.txt", "../outside.policy", "../repo/v.policy"])
def test_the_base_is_read_by_the_same_rules(repo, target):
    for name in (".env", "notes.txt", "../outside.policy"):
        repo.write(name, f"{SECRET} = 1\n")
    repo.write("job.policy", 'import "team.policy"\n' + policy())
    repo.link("team.policy", target)
    repo.link("own.policy", target)
    repo.commit()
    for name in ("team.policy", "own.policy"):
        repo.link(name, "v.policy")
    assert repo.codes("job.policy", "own.policy", "--base", "HEAD") == ["no-base-to-compare"] * 2
    repo.commit()
    assert repo.codes(".", "--base", "HEAD") == []


def test_the_editor_is_told_nothing_of_a_refused_file(repo):
    text = f"# {SECRET}\nconst {SECRET} = 1\n"
    for name in ("../outside.policy", "notes.txt", "inside.policy"):
        repo.write(name, text)
    repo.link("leak.policy", "notes.txt")
    repo.link("far.policy", "../outside.policy")
    document = {"uri": (repo.path / "job.policy").as_uri()}
    for name in ("../outside.policy", "notes.txt", "leak.policy", "far.policy", "inside.policy"):
        questions = [
            request("textDocument/hover", textDocument=document, position={"line": 0, "character": 9}),
            request("textDocument/definition", textDocument=document, position={"line": 0, "character": 9}),
            request("textDocument/completion", textDocument=document, position={"line": 1, "character": 16}),
            request("textDocument/codeAction", textDocument=document, range={"start": {"line": 0, "character": 0}, "end": {"line": 0, "character": 0}}),
        ]
        job = opening(f'import "{name}" as other\nconst a = other.b\n', document["uri"])
        unsaved = opening(text, "file://" + os.path.normpath(repo.path / name))
        for buffers in ([job], [unsaved, job]):
            said = converse(repo.work, *buffers, *questions)
            hover, definition, completion, _ = [one["result"] for one in said if "id" in one]
            own = [one["params"] for one in said if one.get("params", {}).get("uri") == document["uri"]]
            codes = [found["code"] for found in own[-1]["diagnostics"]]
            if name == "inside.policy":
                assert SECRET in json.dumps(hover) and SECRET in json.dumps(completion) and definition
            else:
                assert SECRET not in json.dumps(said) and definition is None
                assert codes in (["outside-root"], ["not-a-policy"])


def private_bytes(key, encoding, form, password=None):
    lock = saving.BestAvailableEncryption(password) if password else saving.NoEncryption()
    return key.private_bytes(getattr(saving.Encoding, encoding), getattr(saving.PrivateFormat, form), lock)


def test_no_private_key_is_frozen(repo):
    small, curve, large = ed25519.Ed25519PrivateKey.generate(), ec.generate_private_key(ec.SECP256R1()), rsa.generate_private_key(65537, 2048)
    pem = private_bytes(small, "PEM", "PKCS8").decode()
    locked = private_bytes(large, "PEM", "TraditionalOpenSSL", b"word").decode()
    body = base64.b64encode(bytes(range(36))).decode()
    jwk = {"kty": "OKP", "crv": "Ed25519", "x": body[:43], "d": body[2:45]}
    repo.run("keygen", "../own")
    keys = {
        "our own": (repo.work.path / "own.key").read_bytes(),
        "late in a file": "x = 1\n" * 50_000 + pem,
        "with headers": locked,
        "CRLF": locked.replace("\n", "\r\n"),
        "UTF-16": pem.encode("utf-16"),
        "JSON": json.dumps({"private_key": locked}).replace("/", "\\/"),
        "JSON in JSON": json.dumps(json.dumps({"private_key": locked})),
        "one line": pem.replace("\n", " "),
        "comment": "".join(f"// {line}\n" for line in locked.splitlines()),
        "joined literals": " +\n".join(f'b"{line}\\n"' for line in locked.splitlines()),
        "short lines": "-----BEGIN EC PRIVATE KEY-----\n  MHcCAQEE\n  IAAAAA==\n-----END EC PRIVATE KEY-----\n",
        "bare base64": pem.splitlines()[1],
        "Kubernetes": "data:\n  tls.key: " + base64.b64encode(locked.encode()).decode(),
        "wrapped base64": base64.encodebytes(private_bytes(small, "PEM", "OpenSSH")),
        "wrapped in YAML": "key: |\n  " + base64.encodebytes(pem.encode()).decode().replace("\n", "\r\n  "),
        "OpenSSH": private_bytes(small, "PEM", "OpenSSH"),
        "PGP": f"-----BEGIN PGP PRIVATE KEY BLOCK-----\nComment: A key\n\n{body}\n=AAAA\n",
        "binary PGP": b"\x94\x58\x04\x65\x00\x00\x00\x16" + bytes(82),
        "Java key store": bytes.fromhex("feedfeed 00000002 00000001 300e060a2b060104012a02110101"),
        "PuTTY": f"PuTTY-User-Key-File-3: ssh-ed25519\nPrivate-Lines: 1\n{body}\nPrivate-MAC: 00\n",
        "age": "AGE-SECRET-KEY-1" + "Q" * 58,
        "JWK": json.dumps({"keys": [jwk]}, indent=2),
        "JWK in a string": json.dumps(json.dumps(jwk)),
        "PKCS#8": private_bytes(small, "DER", "PKCS8"),
        "encrypted PKCS#8": private_bytes(large, "DER", "PKCS8", b"word"),
        "PKCS#1": private_bytes(large, "DER", "TraditionalOpenSSL"),
        "SEC 1": private_bytes(curve, "DER", "TraditionalOpenSSL"),
        "PKCS#12": pkcs12.serialize_key_and_certificates(b"a", large, None, None, saving.BestAvailableEncryption(b"word")),
    }
    public = large.public_key()
    harmless = {
        "scanner": 'if "-----BEGIN PRIVATE KEY-----" in text:\n    raise SystemExit("a private key")\n',
        "both ends": 'A = "-----BEGIN RSA PRIVATE KEY-----"\nB = "-----END RSA PRIVATE KEY-----"\n',
        "pattern": r're.compile(r"-----BEGIN RSA PRIVATE KEY-----\n[A-Za-z0-9+/=\n]{64,}-----END RSA PRIVATE KEY-----")',
        "list": "-----BEGIN RSA PRIVATE KEY-----\n-----BEGIN OPENSSH PRIVATE KEY-----\n-----END RSA PRIVATE KEY-----\n",
        "sketch": "-----BEGIN PRIVATE KEY-----\n...\n-----END PRIVATE KEY-----\n",
        "YARA": 'rule k { strings: $a = "-----BEGIN PRIVATE KEY-----" $b = "Private-Lines: 1" $c = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASC" condition: any of them }',
        "JWK scanner": 'if "kty" in key and "d" in key: sys.exit({"kty": key["kty"], "d": "found"})',
        "public JWK": json.dumps({name: value for name, value in jwk.items() if name != "d"}),
        "public PEM": public.public_bytes(saving.Encoding.PEM, saving.PublicFormat.SubjectPublicKeyInfo),
        "public DER": public.public_bytes(saving.Encoding.DER, saving.PublicFormat.PKCS1),
        "many openings": "-----BEGIN PRIVATE KEY-----Comment: " * 20_000,
    }
    repo.write("job.policy", policy(verify("data")))
    for name, content in (keys | harmless).items():
        repo.write("data", content)
        assert repo.codes("job.policy") == (["private-file"] if name in keys else []), name
    for kind, content, codes in [
        ("schema", json.dumps({"const": pem}), ["private-file"]),
        ("scan", f"/* {pem} */ rule a {{ condition: false }}", ["private-file"]),
        ("scan", harmless["YARA"], []),
    ]:
        repo.write("data", content)
        repo.write("job.policy", FROZEN[kind][0]("data"))
        assert repo.codes("job.policy") == codes


@pytest.mark.parametrize(
    "kind, content, said",
    [
        ("schema", "TOKEN=@", "line 1, column 1: not valid JSON: expected a value"),
        ("schema", '{"a": "@\n"}', "not valid JSON: invalid string"),
        ("schema", '{"a": 4242e999}', "not valid JSON: a number is too large"),
        ("schema", '{"@": [{"@": 1}],\n "@": 2}', "line 2, column 2: this key appears twice"),
        ("schema", '{\n  "type": "object",\n  "@": 1}', "line 3, column 3: unknown keyword"),
        ("schema", '{"format": "DateTime", "title": "@"}', "line 1, column 2: this format is misspelt"),
        ("schema", '"@"', "line 1, column 1: expected a schema"),
        ("schema", '{"anyOf": [{}, {"properties": {"a\\"@: ": {\n"type": "@"}}}]}', "line 2, column 1: expected null, boolean"),
        ("schema", '{"title": 4242}', "line 1, column 2: expected a string"),
        ("schema", '{"$schema": "@"}', "only drafts 7 and 2020-12"),
        ("schema", '{"$ref": "https://@/"}', "this refers to another document"),
        ("schema", '{"$ref": "#/@"}', "leads to no schema"),
        ("schema", '{"pattern": "\\\\p{@}"}', "a Unicode property that is not supported"),
        ("schema", '{"patternProperties": {"(@": {}}}', "line 1, column 24: this pattern is malformed"),
        ("request", '{"dependentRequired": {"@": "@"}}', "expected an array of property names"),
        ("scan", "@ = 1", "line 1: syntax error"),
        ("scan", "rule a {\ncondition: @ }", "line 2: undefined identifier"),
        ("scan", 'import "@"', "unknown module"),
        ("scan", 'rule a { strings: $@ = "x" condition: true }', "unreferenced string"),
        ("scan", "rule a { condition: 42424242424242424242424242 }", "line 1: YARA cannot compile the rules"),
    ],
)
def test_a_mistake_has_a_place_and_a_kind_but_no_content(repo, kind, content, said):
    repo.write("data", content.replace("@", SECRET))
    repo.write("job.policy", FROZEN[kind][0]("data"))
    errors = repo.run("check", "job.policy", status=1).stderr
    assert said in errors and SECRET not in errors and "4242" not in errors


def test_no_hint_suggests_a_field_of_a_schema(repo):
    repo.write("s.json", json.dumps({"properties": {SECRET: {}}, "additionalProperties": False}))
    repo.write("job.policy", policy(output('schema = "s.json"') + f"\nexpect {{ output.r.{SECRET[:-1]} == 1 }}"))
    assert repo.codes("job.policy") == ["unknown-name"]


def frozen_changes(repo, old, new):
    repo.write("old.policy", old)
    repo.write("new.policy", new)
    report = json.loads(repo.run("diff", "old.policy", "new.policy", "--format", "json", status=None).stdout)
    return [(kind, it["subject"]) for kind, changes in report.items() for it in changes if it["domain"] == "frozen"]


@pytest.mark.parametrize("kind", FROZEN)
def test_new_content_is_a_widening_and_a_new_name_is_none(repo, kind):
    naming, _, content = FROZEN[kind]
    repo.write("a/data", content)
    repo.write("b/data", content)
    assert frozen_changes(repo, policy(), naming("a/data")) == [("widenings", "a/data")]
    assert frozen_changes(repo, naming("a/data"), policy()) == [("narrowings", "a/data")]
    assert frozen_changes(repo, naming("a/data"), naming("b/data").replace("verify v", "verify w").replace("output r", "output s")) == []
    assert repo.run("diff", "old.policy", "new.policy").stdout == "no change\n"

    repo.write("job.policy", naming("a/data"))
    assert "widening" in repo.codes("job.policy", "--base", "HEAD")
    repo.commit()
    assert repo.codes("job.policy", "--base", "HEAD") == []
    changed = content.replace("object", "array") + " "
    repo.write("a/data", changed)
    said = repo.run("check", "job.policy", "--base", "HEAD", status=1).stderr
    assert all(hashlib.sha256(text.encode()).hexdigest() in said for text in (content, changed))


def test_what_is_no_newly_frozen_file(repo):
    repo.write("a.json", '{"type": "object", "const": 9007199254740993}')
    repo.write("spaced.json", '{\n  "const": 9007199254740993,\n  "type": "object"\n}\n')
    repo.write("near.json", '{"type": "object", "const": 9007199254740992}')
    naming = FROZEN["schema"][0]
    assert frozen_changes(repo, naming("a.json"), naming("spaced.json")) == []
    assert ("widenings", "near.json") in frozen_changes(repo, naming("a.json"), naming("near.json"))
    repo.write("w.policy", 'import "v.policy"\n' + policy())
    assert frozen_changes(repo, policy(), POLICIES["verifier"][0]("w.policy")) == []
    repo.write("job.policy", policy(verify("a.json")))
    assert repo.codes("job.policy", "--within", "v.policy") == []


def test_build_show_and_diff_list_each_frozen_file(repo):
    files = {
        "lib/r.json": ("schema of output r", "{}"),
        "r.yar": ("scan rules of output r", "rule a { condition: false }"),
        "q.json": ("schema of a request in network n", "{}"),
        "bin/check.sh": ("code of verifier v", "exit 0"),
    }
    for name, (_, content) in files.items():
        repo.write(name, content)
    request_rule = NETWORK % ("n", "a.test", 'allow POST "/" { schema = "q.json" }')
    repo.write("job.policy", policy("\n".join([output('schema = "lib/r.json"; scan = "r.yar"'), request_rule, verify("bin/check.sh")])))
    repo.run("keygen", "../publisher")
    built = repo.run("build", "job.policy", "--key", "../publisher.key", "-o", "../job.bundle")
    assert built.stdout.startswith("sha256:") and built.stdout.count("\n") == 1
    shown = repo.run("show", "../job.bundle").stdout.splitlines()
    compared = repo.run("diff", "job.policy", "job.policy").stderr
    for name, (use, content) in files.items():
        measures = f"  {len(content)} bytes  sha256:{hashlib.sha256(content.encode()).hexdigest()}"
        assert f"{name}  {use}{measures}\n" in built.stderr and f"{name}  {use}{measures}\n" in compared
        assert any(line.endswith(measures) and (use in line or "/code/check.sh" in line) for line in shown)


def test_check_finds_each_policy_once(repo):
    names = ["jobs/.hidden/a.policy", "jobs/.policy", "jobs/b.policy/c.policy", "lib/d.policy", "far/e.policy", "far/f.policy"]
    for name in names:
        repo.write(name, BROKEN)
    repo.link("jobs/team", "../lib")
    repo.link("jobs/again", "../lib")
    repo.link("jobs/e.policy", "../far/e.policy")
    repo.link("jobs/no-ending", "../far/f.policy")
    repo.link("jobs/twin.policy", ".hidden/a.policy")
    for name in ("jobs/loop", "jobs/other-loop", "lib/loop"):
        repo.link(name, ".")
    repo.link("jobs/circle", "circle")
    found = ["jobs/.hidden/a.policy", "jobs/.policy", "jobs/again/d.policy", "jobs/b.policy/c.policy", "jobs/e.policy", "jobs/no-ending"]
    assert sorted(repo.findings("jobs")) == [(name, "unit-ambiguous") for name in found]


def test_a_long_chain_of_links_hides_no_policy(repo):
    repo.write("far/e.policy", BROKEN)
    repo.write("jobs/fine.policy", policy())
    for hop in range(1, 39):
        repo.link(f"hop/{hop}", str(hop + 1))
    for name, target in {"hop/39": "../lib", "jobs/a": "../hop/1", "jobs/b": "../lib", "lib/m": "../far"}.items():
        repo.link(name, target)
    assert repo.findings("jobs") == ["cannot follow jobs/a/m: Too many levels of symbolic links"]


def test_a_link_to_a_policy_is_checked_with_its_own_imports(repo):
    repo.write("a/job.policy", 'import "team.policy"\n' + policy("limits { memory = team.memory }"))
    repo.write("a/team.policy", "const memory = 1GiB")
    repo.write("b/team.policy", "const memory = true")
    repo.link("b/job.policy", "../a/job.policy")
    assert repo.findings(".") == [("b/job.policy", "type-mismatch")]


def test_what_check_does_not_find_cannot_be_built(repo):
    repo.run("keygen", "../publisher")
    names = [".git/a.policy", "a.POLICY", "a.policy.txt"]
    for name in names:
        repo.write(name, policy("limits { memory = 9GiB }"))
    repo.link("inner", ".git")
    repo.write("ceiling.policy", policy("limits { memory = 1GiB }"))
    assert repo.codes(".", "--within", "ceiling.policy") == []
    for name in [*names, "inner/a.policy"]:
        repo.run("build", name, "--key", "../publisher.key", "-o", "../a.bundle", status=1)


@pytest.mark.parametrize("in_git", [True, False])
def test_a_link_out_of_the_root_matters_only_if_it_hides_a_policy(repo, in_git):
    if not in_git:
        shutil.rmtree(repo.path / ".git")
    repo.write("../packages/x/deep/index.js", "")
    repo.write("venv/lib/site.py", "")
    repo.link("node_modules/x", "../../packages/x")
    repo.link("venv/lib64", "lib")
    repo.link("venv/python", "/usr/bin/python3")
    repo.link("parent", "..")
    assert repo.findings(".") == []
    repo.write("../packages/x/deep/job.policy", policy())
    assert "node_modules/x is a link to a folder outside the root" in " ".join(repo.findings("."))
    assert repo.findings(".", "--root", "..") == []


@pytest.mark.parametrize("link, old, new, name", [("current", "v1", "v2", "current/job.policy"), ("v1/now.policy", "job.policy", "wide.policy", "v1/now.policy")])
def test_base_sees_a_link_that_points_elsewhere(repo, link, old, new, name):
    repo.write("v1/job.policy", policy())
    for wide in ("v1/wide.policy", "v2/job.policy"):
        repo.write(wide, policy("limits { memory = 9GiB }"))
    repo.link(link, old)
    repo.link("loop", ".")
    repo.commit()
    repo.link("new-loop", "empty")
    for loop in ("empty/a", "empty/b"):
        repo.link(loop, ".")
    assert repo.findings(".", "--base", "HEAD") == []
    repo.link(link, new)
    assert repo.findings(".", "--base", "HEAD") == [(name, "widening")]


def test_fmt_rewrites_nothing_outside_its_root_or_behind_a_link_to_a_folder(repo):
    untidy = "const   a=1"
    kept = [repo.write(name, untidy) for name in ("../outside.policy", "notes.txt", "lib/a.policy")]
    repo.link("jobs/far.policy", "../../outside.policy")
    repo.link("jobs/notes.policy", "../notes.txt")
    repo.link("jobs/team", "../lib")
    own = repo.write("jobs/own.policy", untidy)
    assert repo.run("fmt", "jobs", status=2).stdout == "jobs/own.policy\n"
    assert own.read_text() == "const a = 1\n" and {path.read_text() for path in kept} == {untidy}


ANY_HOST = NETWORK % ("web", "*", 'allow GET "/**"; deny GET "/admin/**"; query = any')
CEILING = 'policy company {\npurpose = "p"\n%s\n%s\nsyscalls { allow connect; allow socket if domain == AF_INET }\n}\n' % (
    ANY_HOST,
    NETWORK % ("api", "api.test", 'allow [GET, POST] ["/v1/**", "/admin/**"]; deny GET "/private"'),
)


def test_a_ceiling_for_any_host_is_checked_and_edited_but_never_built(repo, commands):
    repo.write("ceiling.policy", CEILING)
    assert repo.codes("ceiling.policy") == repo.codes(".") == []
    uri = (repo.path / "ceiling.policy").as_uri()
    start = {"line": 0, "character": 0}
    fixes = request("textDocument/codeAction", textDocument={"uri": uri}, range={"start": start, "end": start})
    assert converse(repo.work, opening(CEILING, uri), fixes)[0]["params"]["diagnostics"] == []
    for words in commands("ceiling.policy"):
        if words[0] not in ("check", "diff", "query"):
            result = repo.run(*words, status=None)
            assert result.returncode != 0 and "error[ceiling-only-host]" in result.stderr, words


def test_a_deny_holds_for_an_address_in_either_form(repo):
    repo.write("ceiling.policy", policy(ANY_HOST + "\n" + NETWORK % ("one", "8.8.8.8", 'allow GET "/a"; deny GET "/b"')))
    for path, codes in (("/b", ["beyond-ceiling"]), ("/c", [])):
        repo.write("job.policy", policy(NETWORK % ("web", "[::ffff:8.8.8.8]", f'allow GET "{path}"')))
        assert repo.codes("job.policy", "--within", "ceiling.policy") == codes
        repo.run("query", "ceiling.policy", "request", "GET", f"https://[::ffff:8.8.8.8]{path}", status=len(codes))


def test_a_job_for_any_host_passes_no_review(repo):
    repo.write("ceiling.policy", policy(ANY_HOST))
    repo.write("job.policy", policy(NETWORK % ("web", "a.test", 'allow GET "/a"')))
    repo.commit()
    assert repo.codes(".", "--within", "ceiling.policy") == repo.codes(".", "--base", "HEAD") == []
    repo.write("job.policy", policy(ANY_HOST))
    assert repo.findings(".", "--within", "ceiling.policy") == [("job.policy", "ceiling-only-host")]
    assert set(repo.findings(".", "--base", "HEAD")) == {("job.policy", "widening")}


@pytest.mark.parametrize(
    "question, status, line",
    [
        ("GET https://other.test/a?q=1", 0, 3),
        ("GET https://8.8.8.8/a", 0, 3),
        ("GET https://10.0.0.1/a", 1, None),
        ("GET https://other.test/a --address 10.0.0.1", 1, None),
        ("POST https://other.test/v1/a", 1, None),
        ("GET http://other.test/a", 1, None),
        ("GET https://other.test/admin%2Fa", 1, 3),
        ("GET https://api.test/a?q=1", 0, 3),
        ("GET https://api.test/v1/a", 0, 4),
        ("GET https://api.test/v1/a?q=1", 1, None),
        ("GET https://api.test/admin/a", 1, 3),
        ("GET https://api.test/private", 1, 4),
        ("GET https://other.test/private", 0, 3),
    ],
)
def test_query_answers_for_any_host(work, question, status, line):
    work.write("ceiling.policy", CEILING)
    answer = work.run("policyc", "query", "ceiling.policy", "request", *question.split(), status=status).stdout
    assert f"ceiling.policy:{line}:" in answer if line else "ceiling.policy" not in answer
