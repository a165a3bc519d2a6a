"""What README.md, the pages under docs/ and the commands' help hold: examples, links and mentions of commands."""

import re
import shlex
from functools import cache
from itertools import pairwise, takewhile
from typing import NamedTuple

import typer
from markdown_it import MarkdownIt

from ecc_cli.app import build_app
from tests.support.world import PROJECT

PAGES = [PROJECT / "README.md", *sorted((PROJECT / "docs").rglob("*.md"))]
ECC_COMMAND = typer.main.get_command(build_app())
_OPERATORS = {"&&", "||", "|", ";", "&", ">", ">>", "<", ">&"}


class Example(NamedTuple):
    place: str  # `docs/plans.md#limits`, or `ecc gate`
    language: str
    text: str

    def steps(self):
        """Each shell line without its comment, and the output shown for it, or None."""
        if self.language == "console":
            return [tuple(part.split("\n", 1)) for part in re.split(r"(?m)^\$ ", self.text)[1:]]
        lines = (re.sub(r"(^|\s)# .*", "", line).strip() for line in self.text.replace("\\\n", "").splitlines())
        return [(line, None) for line in lines if line]


@cache
def _tokens(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text())


def _inline(page):
    return [child for token in _tokens(page) for child in token.children or ()]


def _anchor(heading):
    """As GitHub makes it."""
    text = "".join(child.content for child in heading.children)
    return re.sub(r"[^\w\- ]", "", text.lower()).replace(" ", "-")


def anchors(page):
    return {_anchor(token) for before, token in pairwise(_tokens(page)) if before.type == "heading_open"}


def links(page):
    """Those that stay within the project."""
    targets = (token.attrs.get("href") or token.attrs.get("src") for token in _inline(page))
    return [target for target in targets if target and "://" not in target]


def code_spans(page):
    return [token.content for token in _inline(page) if token.type == "code_inline"]


def _fenced(page):
    anchor = ""
    for before, token in pairwise(_tokens(page)):
        if before.type == "heading_open":
            anchor = _anchor(token)
        elif token.type in ("fence", "code_block"):
            yield Example(f"{page.relative_to(PROJECT)}#{anchor}", token.info, token.content)


def commands(command=ECC_COMMAND, name="ecc"):
    yield name, command
    for word, child in getattr(command, "commands", {}).items():
        yield from commands(child, f"{name} {word}")


def examples():
    for page in PAGES:
        yield from _fenced(page)
    for name, command in commands():
        if found := re.search(r"Examples:\n(.*?)(\n\n|\Z)", command.help, re.DOTALL):
            yield Example(name, "sh", found[1])


def ecc_calls(line):
    """The arguments of each `ecc` in a shell line."""
    lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    words = list(lexer)
    return [
        list(takewhile(lambda word: word not in _OPERATORS, words[place + 1 :]))
        for place, word in enumerate(words)
        if word == "ecc"
    ]


def descend(arguments):
    """The command that the first words name, and the words that are left."""
    command = ECC_COMMAND
    while arguments and arguments[0] in getattr(command, "commands", {}):
        command, arguments = command.commands[arguments[0]], arguments[1:]
    return command, arguments


def parse(arguments):
    """Raise what the command line would, and run nothing."""
    command, rest = descend(arguments)
    assert not hasattr(command, "commands") or all(word.startswith("-") for word in rest[:1]), f"no command {rest[0]}"
    command.make_context("ecc", rest)
