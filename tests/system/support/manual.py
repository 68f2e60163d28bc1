"""Reads the manual's examples, and the help that the manual must cover."""

import re


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def options_in(text):
    """Whole options, so that `--output` is no mention of `--out`."""
    return set(re.findall(r"(?<![\w-])--[a-z][a-z-]*", text))


def help_pages(work, program, *words):
    """The help of a program and of each of its commands, however deep, by the command's words."""
    text = work.run(program, *words, "--help").stdout
    listed = text.partition("Subcommands:\n")[2].partition("\n\n")[0]
    names = re.findall(r"^  ([\w-]+)", listed, re.MULTILINE)
    assert names or words, f"{program} lists no command"
    pages = {words: text}
    for name in names:
        pages |= help_pages(work, program, *words, name)
    return pages
