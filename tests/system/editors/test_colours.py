"""The TextMate grammar, under VS Code's own engine."""

import json

from support.harness import PROJECT
from support.node_scripts import run_node

CASES = [
    ('purpose = "é # 😀" # why', {"purpose": "support.type.property-name", "é # 😀": "string", "# why": "comment"}),
    (r'version = "a\n\q"', {r"\n": "constant.character.escape", r"\q": "invalid"}),
    ("policy job { limits { time = 1.5 h; cpu = 2 } }", {"job": "entity.name", "1.5 h": "constant.numeric", "cpu": "support"}),
    ('verify v { policy = "p" }', {"verify": "storage", "policy": "support.type.property-name"}),
    ("input data { count = 1..3 }", {"1": "constant.numeric", "..": "keyword.operator", "3": "constant.numeric"}),
    ("const small = 64MiB", {"const": "storage", "small": "variable.other.constant", "64MiB": "constant.numeric"}),
    ("profile p(m: [path] = [], b: bool = true) {", {"m": "variable.parameter", "[path]": "support.type", "true": "constant"}),
    ("allow [\nread,\nkill] if arg0 == AF_UNIX", {"read,": "source", "kill": "source", "if": "keyword", "AF_UNIX": "support"}),
    ('read host "/a" as "/b" optional', {"read host": "keyword", "as": "keyword", "optional": "keyword"}),
    ("assert never syscall ptrace", {"assert never syscall": "keyword", "ptrace": "source"}),
    ("expect {\noutput.r.in >= 1\n}\nuse x", {"output.r.in": "source", "use": "keyword"}),
    ('purpose = "never closed\nsyscalls { allow [read }\nuse x', {"syscalls": "keyword", "use": "keyword"}),
]


def tokens_of(work, files):
    return json.loads(run_node(work, "colours.js", PROJECT / "grammar/policy.tmLanguage.json", *files).stdout)


def test_words_are_coloured_by_their_place(work):
    files = [work.write(f"{index}.policy", text) for index, (text, _) in enumerate(CASES)]
    for (text, wanted), tokens in zip(CASES, tokens_of(work, files), strict=True):
        scopes = {word.strip(" []") if word != "[path]" else word: scope for word, scope in tokens}
        assert {word: scopes.get(word, "")[: len(scope)] for word, scope in wanted.items()} == wanted, (text, tokens)


def test_real_policies_hold_nothing_invalid_and_leave_nothing_open(work):
    sources = [*PROJECT.glob("stdlib-policies/*.policy"), *PROJECT.glob("docs/examples/*/*.policy")]
    assert sources
    files = [work.write(f"{index}.policy", path.read_text() + "\nimport") for index, path in enumerate(sources)]
    for source, tokens in zip(sources, tokens_of(work, files), strict=True):
        assert [token for token in tokens if token[1].startswith("invalid")] == [], source
        assert tokens[-1] == ["import", "keyword.other.policy"], source
