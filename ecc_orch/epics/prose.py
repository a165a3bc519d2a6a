"""What people wrote in an issue: its checklist, and the issues that it says it depends on."""

import re
import textwrap
from collections.abc import Callable, Iterator
from itertools import accumulate
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode as Node

from ecc_state.errors import EccError

_MARKDOWN = MarkdownIt("commonmark").enable("strikethrough")
_BLOCKS_ONLY = MarkdownIt("commonmark").disable("inline")
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_BOX = re.compile(r"\[([ xX])\][ \t]+(?=\S)")
_TASKS = re.compile(r"\W*(?:(?:sub-?)?tasks?|task ?list)\W*", re.IGNORECASE)
_NOT_TASKS = re.compile(
    r"\W*(?:definition of done|done when|acceptance|success criteria|out[ -]of[ -]scope|not in scope|non-?goals?"
    r"|code of conduct)\b.*",
    re.IGNORECASE,
)
_STRUCK_OUT = re.compile(r"~~(?:(?!~~).)+~~(?: ?\([^()]*\))?")
_BOLD = re.compile(r"(\*\*|__)(?:(?!\1).)+\1:?")
_LABEL, _TEXT = 7, 8  # the depths of a line that serves as a heading, and of what is no heading
_GAP = "\v"  # where code, or what is struck out, stood
_DEPENDS = r"depends (?:up)?on|blocked (?:by|on)|requires"
_NEEDS = rf"{_DEPENDS}|dependenc(?:y|ies)|prerequisites?"
_NEEDS_HEADING = re.compile(rf"\W*(?:{_NEEDS})\W*", re.IGNORECASE)
_NEEDS_THESE = re.compile(rf"^ *(?:{_NEEDS})[ :]*$|\b(?:{_DEPENDS})(?: these| the following)?: *$", re.IGNORECASE)
_ONE = r"(?:https?://[^\s/]+/([\w.-]+/[\w.-]+)/(?:issues|pull)/|(?<![\w&/.-])([\w.-]{1,100}/[\w.-]{1,100})?#)([1-9]\d{0,8})\b"
_REFERENCE = re.compile(_ONE)
_SEVERAL = rf"(?:(?:issues? |PRs? )?{_ONE}(?: \([^()]*\))?(?:[ ,&+]|and\b)*)+"
_DEPENDENCY = re.compile(rf"(?:\b(?:{_NEEDS})|\(after)[ :]*(?P<issues>{_SEVERAL})", re.IGNORECASE)
# In the same clause before it, these make it a denial, history, or a remark about another issue.
_NOT_OURS = re.compile(
    r"\b(?:not|no|never|nothing|was|were|previously|formerly|which)\b|n['’]t\b|#\d+ (?:\w+ )?$", re.IGNORECASE
)
_AFTER = re.compile(r"\((?:after|depends on):? ([^()]*)\)", re.IGNORECASE)
_COMMENT = re.compile(r"<!--.*?(-->|\Z)", re.DOTALL)
_COMMENT_OR_CODE = re.compile(r"<!--.*?(-->|\Z)|\\.|(?<!`)(`+)(?!`).*?(?<!`)\2(?!`)", re.DOTALL)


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
    place: int  # in the checklist as it is shown, from 1
    heading: str  # the nearest above it, unless that is just "Tasks"

    def title_without(self, is_order: Callable[[str], bool] = lambda _: True) -> str:
        """Less each `(after ...)` that is an order."""
        pieces, start = [], 0
        for bracket in (one for one in _AFTER.finditer(self.title) if is_order(one[1])):
            pieces.append(self.title[start : bracket.start()].rstrip())
            start = bracket.end()
        return "".join([*pieces, self.title[start:]]).strip() or self.title

    @property
    def after(self) -> list[str]:
        """What stands in its `(after ...)`."""
        return _AFTER.findall(self.title)


class Prose(NamedTuple):
    items: list[Item]
    needs: list[Reference]  # of the issue as a whole
    places: int  # lines that are struck out or empty have one too


class Code(NamedTuple):
    start: int
    end: int
    fence: str  # empty if it is indented
    closed: bool


def read(body: str, repo: str) -> Prose:
    try:
        return _read(body, repo)
    except RecursionError:
        raise EccError("its Markdown is nested too deeply to be read", "simplify it on GitHub") from None


def _read(body: str, repo: str) -> Prose:
    lines, blocks = _LINE.findall(body), Node(_MARKDOWN.parse(body.removeprefix("\ufeff"))).children
    inline = [node for block in blocks for node in _inline(block)]
    headed = [node for block in _under(blocks, _NEEDS_HEADING, _TASKS) for node in _inline(block)]
    listed = [*headed, *(node for label in inline for node in _listed_under(label))]
    dependencies = {id(node) for node in listed if _leading_references(_text(node).partition("\n")[0], repo)}
    boxes = [(box, above) for box, above in _boxes(blocks) if id(box.children[0].children[0]) not in dependencies]
    in_tasks = {id(node) for box, _ in boxes for node in box.walk()}
    needs = [one for node in headed for one in _leading_references(_text(node), repo)]
    needs += [one for node in inline if id(node) not in in_tasks for one in _needs(node, repo)]
    items = (_item(box, lines, repo, place, heading) for place, (box, heading) in enumerate(boxes, 1))
    meant = [item for item in items if item.title and not _STRUCK_OUT.fullmatch(item.title)]
    return Prose(meant, list(dict.fromkeys(needs)), len(boxes))


def _boxes(blocks: list[Node]) -> Iterator[tuple[Node, str]]:
    """Those under a heading such as "Tasks", or with no such heading all, each with the heading above it."""
    chosen = _under(blocks, _TASKS) if any(_TASKS.fullmatch(_heading(block)[1]) for block in blocks) else blocks
    wanted, heading = set(map(id, chosen)) - set(map(id, _under(blocks, _NOT_TASKS, _TASKS))), ""
    for block in blocks:
        if name := _heading(block)[1]:
            heading = "" if _TASKS.fullmatch(name) else visible(name)
        if id(block) in wanted:
            yield from ((node, heading) for node in _unquoted(block) if _box(node))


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
    """Without the comments that GitHub hides. In code there are none."""
    text = text.replace("\r\n", "\n").replace("\0", "")
    pieces, done = [], 0
    for kind, _, start, end in _spans(text) if "<!--" in text else ():
        if kind == "inline":
            pieces += [text[done:start], _COMMENT_OR_CODE.sub(lambda one: "" if one[1] else one[0], text[start:end])]
            done = end
        elif kind == "html_block":
            pieces += [text[done:start], _COMMENT.sub("", text[start:end])]
            done = end
            if not all(_COMMENT.findall(text[start:end])):  # one that is left open hides all the rest
                return "".join(pieces).strip()
    return "".join([*pieces, text[done:]]).strip()


def code_blocks(text: str) -> list[Code]:
    found = []
    for kind, fence, start, end in _spans(text):
        if kind in ("fence", "code_block"):
            last = "".join(_LINE.findall(text[start:end])[1:][-1:]).strip()
            found.append(Code(start, end, fence, not fence or (last.startswith(fence) and not last.strip(fence))))
    return found


def _spans(text: str) -> Iterator[tuple[str, str, int, int]]:
    """Each block's kind and markup, and where in the text its lines start and end."""
    offsets = [0, *accumulate(map(len, _LINE.findall(text)))]
    for token in _BLOCKS_ONLY.parse(text.removeprefix("\ufeff")):
        if token.map:
            start, end = (offsets[min(line, len(offsets) - 1)] for line in token.map)
            yield token.type, token.markup, start, end


def _heading(block: Node) -> tuple[int, str]:
    """Its depth and its name. A line in bold serves as one, and so does one such as `Out of scope:`."""
    if block.type == "heading":
        return int(block.tag[1]), block.children[0].content
    line = block.children[0].content.rpartition("\n")[2].strip() if block.type == "paragraph" else ""
    known = line.endswith(":") and (_TASKS.fullmatch(line) or _NOT_TASKS.fullmatch(line))
    is_label = (known or _BOLD.fullmatch(line)) and not _NEEDS_HEADING.fullmatch(line)
    return (_LABEL, line.strip("*_: ")) if is_label else (_TEXT, "")


def _under(blocks: list[Node], name: re.Pattern[str], until: re.Pattern[str] | None = None) -> Iterator[Node]:
    """Up to the next heading of level 3 or above, as in ECC. A section that opens with a subheading is made of such."""
    level, ends_at, opening = 0, 0, False
    for block in blocks:
        depth, words = _heading(block)
        if name.fullmatch(words):
            level, ends_at, opening = depth, max(depth, 3), True
            continue
        if opening and level == _LABEL and name is _TASKS and depth <= _LABEL:
            ends_at = depth - 1
        elif opening and depth < _LABEL:
            ends_at = level
        opening = opening and block.type == "paragraph" and level != _LABEL
        level = 0 if depth <= ends_at or (until and until.fullmatch(words)) else level
        if level:
            yield block


def _inline(block: Node) -> Iterator[Node]:
    return (node for node in _unquoted(block) if node.type == "inline")


def _unquoted(node: Node) -> Iterator[Node]:
    if node.type != "blockquote":
        yield node
        for child in node.children if node.type != "inline" else ():
            yield from _unquoted(child)


def _box(node: Node) -> re.Match[str] | None:
    first = node.children[0] if node.type == "list_item" and node.children else None
    return _BOX.match(first.children[0].content) if first and first.type == "paragraph" else None


def _item(node: Node, lines: list[str], repo: str, place: int, heading: str) -> Item:
    box, first = _box(node), node.children[0]
    assert box and node.map and first.map
    nested = [inner for inner in node.walk(include_self=False) if _box(inner)]
    theirs = {line for inner in nested for line in range(*inner.map or (0, 0))}
    detail = "".join(
        lines[line] for line in range(first.map[0] + 1, min(node.map[1], len(lines))) if line not in theirs
    )
    own = (inner for inner in _inline(node) if inner.map and inner.map[0] not in theirs)
    needs = [one for inner in own for one in _needs(inner, repo)]
    whole = box.string.partition("\n")[0] + "\n" + textwrap.dedent(detail.replace("\r\n", "\n"))
    title, _, detail = visible(whole)[len("[ ]") :].partition("\n")
    return Item(title.strip(), box[1] != " ", first.map[0], detail.strip(), needs, place, heading)


def _text(node: Node) -> str:
    """As it reads, less code and what is struck out. A link to an issue is its URL."""
    if node.type == "link" and (link := _REFERENCE.match(str(node.attrs["href"]))):
        return link[0]
    if node.type in ("softbreak", "hardbreak"):
        return "\n"
    if node.type in ("code_inline", "s"):
        return _GAP
    return node.content if node.type == "text" else "".join(map(_text, node.children))


def _needs(inline: Node, repo: str) -> Iterator[Reference]:
    text = _text(inline)
    for found in _DEPENDENCY.finditer(text):
        if found[0].startswith("(") or _is_ours(found):
            yield from references(re.sub(r"\([^()]*\)", "", found["issues"]), repo)
    announced = False
    for line in text.split("\n"):
        leading = _leading_references(line, repo) if announced else []
        yield from leading
        announced = bool(leading) or _announces_needs(line)
    yield from (one for node in _listed_under(inline) for one in _leading_references(_text(node), repo))


def _is_ours(found: re.Match[str]) -> bool:
    before = found.string[max(0, found.start() - 200) : found.start()]
    return not _NOT_OURS.search(re.split(rf"[.;:,(\n{_GAP}]", before)[-1])


def _announces_needs(line: str) -> bool:
    return bool((found := _NEEDS_THESE.search(line)) and _is_ours(found))


def _listed_under(inline: Node) -> list[Node]:
    """The list that follows a line such as `Depends on:`."""
    if not (
        inline.parent and inline.parent.type == "paragraph" and _announces_needs(_text(inline).rpartition("\n")[2])
    ):
        return []
    following = inline.parent.next_sibling
    return list(_inline(following)) if following and following.type.endswith("_list") else []


def _leading_references(text: str, repo: str) -> list[Reference]:
    """Under a heading such as "Dependencies", those that begin a line."""
    starts = (re.match(rf"(?:\[[ xX]\] )?[ {_GAP}]*({_SEVERAL})", line) for line in text.split("\n"))
    return [one for start in starts if start for one in references(re.sub(r"\([^()]*\)", "", start[1]), repo)]
