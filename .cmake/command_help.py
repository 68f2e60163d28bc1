"""command_help.py PROGRAM SHARE: writes a command's man page, from its --help, and its completions."""

import gzip
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

COMMANDS = ("policyc", "policyrun", "policygate")
COMPLETIONS = {
    "bash": "bash-completion/completions/{}",
    "zsh": "zsh/site-functions/_{}",
    "fish": "fish/vendor_completions.d/{}.fish",
}
# --help starts each description in this column, on the next line if the name reaches it.
DESCRIPTION_COLUMN = 30


def printed(program: Path, *words: str) -> str:
    return subprocess.run([str(program), *words], check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout


def escaped(text: str) -> str:
    text = text.replace("\\", r"\e").replace("-", r"\-").replace("'", r"\(aq")
    text = re.sub(r"`([^`]*)`", r"\\fB\1\\fR", text)
    return r"\&" + re.sub(r"[^\x00-\x7f]", lambda found: rf"\[u{ord(found[0]):04X}]", text)


def entries(lines: list[str]) -> Iterator[tuple[str, str]]:
    for entry in re.split(r"\n(?=  \S)", "\n".join(lines)):
        name, _, description = entry.partition("\n")
        if not description:
            name, description = entry[:DESCRIPTION_COLUMN], entry[DESCRIPTION_COLUMN:]
        yield name.strip(), " ".join(description.split())


def describe(program: Path, *words: str) -> Iterator[str]:
    """The roff for one command, and then for each beneath it."""
    head, *paragraphs = printed(program, *words, "--help").strip().split("\n\n")
    summary, _, usage = head.partition("\nUsage: ")
    if words:
        yield from (f'.SS "{escaped(" ".join((program.name, *words)))}"', escaped(summary), ".PP")
    else:
        yield from (".SH NAME", rf"{program.name} \- {escaped(summary)}", ".SH SYNOPSIS")
    yield f".B {escaped(usage)}"
    if not words:
        yield ".SH DESCRIPTION"
    subcommands: list[str] = []
    for paragraph in paragraphs:
        title, *lines = paragraph.strip("\n").split("\n")
        if title in ("Positionals:", "Options:", "Subcommands:"):
            for name, description in entries(lines):
                if title == "Subcommands:":
                    subcommands.append(name)
                # Every command has these two, so they are given once.
                if not (words and name in ("-h,--help", "--version")):
                    yield from (".TP", f".B {escaped(name.replace(',-', ', -'))}", escaped(description))
        elif title == "Example:":
            yield from (".PP", title, ".RS", *(escaped(line.strip()) + "\n.br" for line in lines), ".RE")
        else:
            yield from (".PP", *map(escaped, (title, *lines)))
    if not words:
        yield ".SH COMMANDS"
    for name in subcommands:
        yield from describe(program, *words, name)


def man_page(program: Path) -> str:
    version = printed(program, "--version").split()[-1]
    others = ", ".join(rf"\fB{name}\fR(1)" for name in COMMANDS if name != program.name)
    lines = [
        f'.TH {program.name.upper()} 1 "" "policyc {version}" "User Commands"',
        ".nh",
        ".ad l",
        *describe(program),
        ".SH SEE ALSO",
        others,
        ".PP",
        rf"The full reference is \fIshare/doc/policyc/{program.name}.md\fR, beneath the installation's prefix.",
    ]
    return "\n".join(lines) + "\n"


def write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


def main() -> None:
    program, share = map(Path, sys.argv[1:])
    for shell, place in COMPLETIONS.items():
        write(share / place.format(program.name), printed(program, "completion", shell).encode())
    write(share / f"man/man1/{program.name}.1.gz", gzip.compress(man_page(program).encode(), mtime=0))


if __name__ == "__main__":
    main()
