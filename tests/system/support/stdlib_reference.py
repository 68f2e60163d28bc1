"""Reads the standard library's sources, and writes the reference in docs/stdlib.md from them."""

import re
import textwrap
from dataclasses import dataclass

from support.harness import PROJECT

MARKER = "<!-- The rest is generated from stdlib-policies/ by ./dev golden. -->\n"
COMMENT = r"((?:^#.*\n)*)"


@dataclass
class Profile:
    name: str
    summary: str
    parameters: list
    body: str


def prose(comment):
    assert comment, "every module, profile and constant needs a comment above it"
    return " ".join(line.removeprefix("#").strip() for line in comment.splitlines())


def modules():
    return {path.stem: path.read_text() for path in sorted((PROJECT / "stdlib-policies").glob("*.policy"))}


def profiles(module, text):
    found = re.findall(COMMENT + r"^profile (\w+)\(([^)]*)\) \{\n((?:.*\n)*?)\}$", text, re.MULTILINE)
    assert len(found) == text.count("\nprofile ")
    parameter = r'(\w+): ([\w\[\]]+)(?: = ("[^"]*"|\[[^]]*\]|[^,\s]+))?'
    return [
        Profile(f"{module}.{name}", prose(comment), re.findall(parameter, parameters), textwrap.dedent(body))
        for comment, name, parameters, body in found
    ]


def all_profiles():
    return [profile for module, text in modules().items() for profile in profiles(module, text)]


def table(headings, rows):
    return "".join(f"| {' | '.join(row)} |\n" for row in [headings, ["---"] * len(headings), *rows])


def constants(module, text):
    found = re.findall(COMMENT + r"^const (\w+) = (\[[^]]*\]|.*)", text, re.MULTILINE)
    assert len(found) == text.count("\nconst ")
    return [
        [f"`{module}.{name}`", prose(comment), f"`{' '.join(value.strip('[]').split()).rstrip(',')}`"]
        for comment, name, value in found
    ]


def describe(profile):
    parts = [f"### `{profile.name}`\n", textwrap.fill(profile.summary, 110, break_on_hyphens=False) + "\n"]
    if profile.parameters:
        rows = [[f"`{name}`", f"`{kind}`", f"`{default}`" if default else "required"] for name, kind, default in profile.parameters]
        parts.append(table(["Parameter", "Type", "Default"], rows))
    return [*parts, f"<details><summary>Rules</summary>\n\n```text\n{profile.body}```\n\n</details>\n"]


def reference():
    index = [[f"[`{it.name}`](#{it.name.replace('.', '')})", re.split(r"(?<=\.) ", it.summary)[0]] for it in all_profiles()]
    parts = ["\n## Profiles\n", table(["Profile", "For"], index)]
    for module, text in modules().items():
        parts += [f"## `std.{module}`\n", textwrap.fill(prose(re.match(COMMENT, text, re.MULTILINE)[1]), 110) + "\n"]
        if rows := constants(module, text):
            parts.append(table(["Constant", "For", "Value"], rows))
        for profile in profiles(module, text):
            parts += describe(profile)
    return "\n".join(parts)
