"""What people wrote in an issue: its checklist, and the issues that it says it depends on."""

import re
import textwrap
from collections.abc import Iterator
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode as Node

_MARKDOWN = MarkdownIt("commonmark").enable("strikethrough")
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_BOX = re.compile(r"\[([ xX])\][ \t]+(?=\S)")
_TASKS = re.compile(r"\W*(?:(?:sub-?)?tasks?|task ?list)\W*", re.IGNORECASE)
_NEEDS = r"depends (?:up)?on|blocked (?:by|on)|requires|dependenc(?:y|ies)|prerequisites?"
_ONE = r"(?:https?://[^\s/]+/([\w.-]+/[\w.-]+)/(?:issues|pull)/|(?<![\w&/.-])([\w.-]{1,100}/[\w.-]{1,100})?#)([1-9]\d{0,8})\b"
_REFERENCE = re.compile(_ONE)
_SEVERAL = rf"(?:(?:issues? |PRs? )?{_ONE}(?: \([^()]*\))?(?:[ ,&+]|and\b)*)+"
_DEPENDENCY = re.compile(rf"(?:\b(?:{_NEEDS})|\(after)[ :]*(?P<issues>{_SEVERAL})", re.IGNORECASE)
# In the same clause before it, these make it a denial, history, or a remark about another issue.
_NOT_OURS = re.compile(
    r"\b(?:not|no|never|nothing|was|were|previously|formerly|which)\b|n['’]t\b|#\d+ (?:\w+ )?$", re.IGNORECASE
)
_AFTER = re.compile(r"\s*\((?:after|depends on):? +([^()]*)\)", re.IGNORECASE)
_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)


class Reference(NamedTuple):
    repo: str | None  # in lower case; None for the issue's own
    number: int

    def __str__(self) -> str:
        return f"{self.repo or ''}#{self.number}"


class Item(NamedTuple):
    title: str
    done: bool
    line: int
    detail: str
    needs: list[Reference]

    @property
    def plain_title(self) -> str:
        return _AFTER.sub("", self.title).strip()

    @property
    def after(self) -> list[str]:
        """What stands in its `(after ...)`."""
        return _AFTER.findall(self.title)


class Prose(NamedTuple):
    items: list[Item]
    needs: list[Reference]  # of the issue as a whole


def read(body: str, repo: str) -> Prose:
    """The tasks are the checklist under a heading such as "Tasks". With no such heading, every checklist is."""
    lines, blocks = _LINE.findall(body), Node(_MARKDOWN.parse(body.removeprefix("\ufeff"))).children
    task_blocks = list(_under(blocks, _TASKS)) if any(_heads(block, _TASKS) for block in blocks) else blocks
    boxes = [node for block in task_blocks for node in _unquoted(block) if _box(node)]
    in_tasks = {id(node) for box in boxes for node in box.walk()}
    listed = [
        node for block in _under(blocks, re.compile(rf"\W*(?:{_NEEDS})\W*", re.IGNORECASE)) for node in _unquoted(block)
    ]
    needs = [one for node in listed if node.type == "inline" for one in _leading_references(_text(node), repo)]
    inline = (
        node for block in blocks for node in _unquoted(block) if node.type == "inline" and id(node) not in in_tasks
    )
    needs += [one for node in inline for one in _needs(_text(node), repo)]
    return Prose([_item(box, lines, repo) for box in boxes], list(dict.fromkeys(needs)))


def references(text: str, repo: str) -> list[Reference]:
    named = ((linked or spelt, number) for linked, spelt, number in _REFERENCE.findall(text))
    return [
        Reference(None if name.lower() in ("", repo.lower()) else name.lower(), int(number)) for name, number in named
    ]


def subject(title: str, repo: str) -> tuple[Reference | None, bool]:
    """The issue with which a task's title begins or ends, and whether that is all of it."""
    title = title.strip(" ()")
    found = [match for match in _REFERENCE.finditer(title) if match.start() == 0 or match.end() == len(title)]
    return (references(found[0][0], repo)[0], found[0][0] == title) if found else (None, False)


def ticked(body: str, item: Item) -> str:
    lines = _LINE.findall(body)
    lines[item.line] = lines[item.line].replace("[ ]", "[x]", 1)
    return "".join(lines)


def visible(text: str) -> str:
    """Without the comments that GitHub hides."""
    return _COMMENT.sub("", text.replace("\r\n", "\n").replace("\0", "")).strip()


def _heads(block: Node, name: re.Pattern[str]) -> bool:
    return block.type == "heading" and bool(name.fullmatch(block.children[0].content))


def _under(blocks: list[Node], name: re.Pattern[str]) -> Iterator[Node]:
    """Up to the next heading of level 3 or above, as in ECC. A section that opens with a subheading is made of such."""
    level, ends_at, opening = 0, 0, False
    for block in blocks:
        depth = int(block.tag[1]) if block.type == "heading" else 7
        if _heads(block, name):
            level, ends_at, opening = depth, max(depth, 3), True
            continue
        ends_at = level if opening and depth < 7 else ends_at
        opening = opening and block.type == "paragraph"
        level = 0 if depth <= ends_at else level
        if level:
            yield block


def _unquoted(node: Node) -> Iterator[Node]:
    if node.type != "blockquote":
        yield node
        for child in node.children if node.type != "inline" else ():
            yield from _unquoted(child)


def _box(node: Node) -> re.Match[str] | None:
    first = node.children[0] if node.type == "list_item" and node.children else None
    return _BOX.match(first.children[0].content) if first and first.type == "paragraph" else None


def _item(node: Node, lines: list[str], repo: str) -> Item:
    box, first = _box(node), node.children[0]
    assert box and node.map and first.map
    nested = [inner for inner in node.walk(include_self=False) if _box(inner)]
    theirs = {line for inner in nested for line in range(*inner.map or (0, 0))}
    detail = "".join(
        lines[line] for line in range(first.map[0] + 1, min(node.map[1], len(lines))) if line not in theirs
    )
    own = (inner for inner in _unquoted(node) if inner.type == "inline" and inner.map and inner.map[0] not in theirs)
    needs = [one for inner in own for one in _needs(_text(inner), repo)]
    title = visible(box.string[box.end() :].partition("\n")[0])
    return Item(title, box[1] != " ", first.map[0], visible(textwrap.dedent(detail.replace("\r\n", "\n"))), needs)


def _text(node: Node) -> str:
    """As it reads, less code and what is struck out. A link to an issue is its URL."""
    if node.type == "link" and (link := _REFERENCE.match(str(node.attrs["href"]))):
        return link[0]
    if node.type in ("softbreak", "hardbreak", "code_inline", "s"):
        return "\n"
    return node.content if node.type == "text" else "".join(map(_text, node.children))


def _needs(text: str, repo: str) -> Iterator[Reference]:
    for found in _DEPENDENCY.finditer(text):
        clause = re.split(r"[.;:,(\n]", text[max(0, found.start() - 200) : found.start()])[-1]
        if found[0].startswith("(") or not _NOT_OURS.search(clause):
            yield from references(re.sub(r"\([^()]*\)", "", found["issues"]), repo)


def _leading_references(text: str, repo: str) -> list[Reference]:
    """Under a heading such as "Dependencies", those that begin a line."""
    starts = (re.match(rf"(?:\[[ xX]\] +)?({_SEVERAL})", line) for line in text.split("\n"))
    return [one for start in starts if start for one in references(re.sub(r"\([^()]*\)", "", start[1]), repo)]
