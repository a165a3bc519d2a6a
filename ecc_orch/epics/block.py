"""ECC's coordination block in an issue's body. Whatever else is in the body, or in the block, is kept."""

import json
import re
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from ecc_orch.epics import prose
from ecc_state.errors import EccError

SCHEMA = "ecc.github.coordination.v1"
MAX_BODY = 65_536
_MAX_DEPTH = 50
_CLOSING_FENCE = re.compile(r"\s*```+[ \t]*(?:[\r\n]|\Z)")

Block = dict[str, Any]


class Audit(Struct, frozen=True):
    """The comment that a change is owed. It is written with the change, so a crash cannot lose it."""

    id: str
    at: str
    since: str  # by GitHub's clock
    word: str = ""


class Ours(Struct, frozen=True, rename="camel", omit_defaults=True):
    """Under the key `ecc`. ECC drops it when it writes, and then validation and review have to be done again."""

    claim: str | None = None  # the commit of the claim's ref
    validated_commit: str | None = None
    reviewed_commit: str | None = None
    published_commit: str | None = None
    validation_digest: str | None = None  # of all that the last one said, so that a repeat changes nothing
    review_digest: str | None = None
    tasks_digest: str | None = None
    check_failed_on: str | None = None  # a commit
    landed_commit: str | None = None  # of the task that was ticked last
    pull_request: str | None = None
    landed: tuple[str, ...] = ()  # tasks that have no line to tick
    audits: tuple[Audit, ...] = ()


class State(Struct, frozen=True):
    """What ecc reads of a block."""

    status: str = "available"
    owner: str | None = None
    branch: str | None = None
    validation: str = "pending"
    review: str = "not-requested"
    project: dict[str, Any] = {}
    dependencies: list[int] = []
    tasks: list[dict[str, Any]] = []
    ecc: Ours = Ours()


def fresh() -> Block:
    return {
        "schemaVersion": SCHEMA,
        "kind": "epic",
        "status": "available",
        "owner": None,
        "branch": None,
        "validation": "pending",
        "review": "not-requested",
        "project": {"state": "backlog", "fields": {}},
        "dependencies": [],
        "tasks": [],
        "labels": [],
        "lastAction": "sync",
        "lastActionAt": None,
        "lastSyncAt": None,
        "notes": None,
    }


class _Found(NamedTuple):
    start: int
    end: int
    content: str


@lru_cache(maxsize=8)
def _find(body: str, marker: str) -> _Found | None:
    """The last one that is not quoted, since an earlier one may be an example in somebody's text."""
    start, end = (rf"<!--\s*{re.escape(marker)}:{edge}\s*-->" for edge in ("start", "end"))
    blocks, opening = [], None
    for edge in re.finditer(rf"(^[ \t\ufeff]*{start})|{end}", body, re.MULTILINE):
        if opening and not edge[1]:
            blocks.append(_Found(opening.start(), edge.end(), body[opening.end() : edge.start()]))
        opening = edge if edge[1] else None
    code = prose.code_blocks(body) if blocks else []
    return next((found for found in reversed(blocks) if not _is_quoted(found, code, body)), None)


def _is_quoted(found: _Found, code: list[prose.Code], body: str) -> bool:
    """A fence that somebody left open above it quotes nothing. The block's own fence may close the one around it."""
    around = next((one for one in code if one.start <= found.start < one.end), None)
    return bool(around and (around.closed if found.end <= around.end else _CLOSING_FENCE.match(body, found.end)))


def has_block(body: str, marker: str) -> bool:
    return _find(body, marker) is not None


def read(body: str, marker: str) -> Block | None:
    if not (found := _find(body, marker)):
        return None
    try:
        block = msgspec.json.decode(re.sub(r"\A```(?i:json)?|```\Z", "", found.content.strip()))
        _require_shallow(block)
        state_of(block)
    except (ValueError, RecursionError, msgspec.DecodeError) as error:
        raise EccError(f"its coordination block is not valid: {error}", "mend it on GitHub, or delete it") from error
    return fresh() | dict(block)


def _require_shallow(block: object) -> None:
    """What can just be decoded may be too deep to store."""
    level = [block]
    for _ in range(_MAX_DEPTH):
        lists = (one.values() if isinstance(one, dict) else one for one in level if isinstance(one, dict | list))
        level = [inner for one in lists for inner in one]
    if level:
        raise ValueError(f"it is nested more than {_MAX_DEPTH} deep")


def state_of(block: Block) -> State:
    present = {key: value for key, value in block.items() if value is not None} if isinstance(block, dict) else block
    return msgspec.convert(present, State, strict=False)


def human_text(body: str, marker: str) -> str:
    found = _find(body, marker)
    return body[: found.start] + body[found.end :] if found else body


def with_text_added(body: str, marker: str, text: str) -> str:
    found = _find(body, marker)
    before, after = (body[: found.start], body[found.start :]) if found else (body, "")
    return f"{_ending_a_paragraph(before)}{text}\n\n{after}"


def written(body: str, marker: str, block: Block) -> str:
    # With these respelled, no title can end the fence or the block, or mention anybody.
    content = re.sub(
        "[`<>\ud800-\udfff]", lambda char: f"\\u{ord(char[0]):04x}", json.dumps(block, indent=2, ensure_ascii=False)
    )
    text = f"<!-- {marker}:start -->\n```json\n{content}\n```\n<!-- {marker}:end -->"
    found = _find(body, marker)
    body = body[: found.start] + text + body[found.end :] if found else _ending_a_paragraph(body) + text
    if len(body) > MAX_BODY:
        raise EccError(f"with its block, its body would be over GitHub's limit of {MAX_BODY} characters", "shorten it")
    return body


def _ending_a_paragraph(text: str) -> str:
    line_ends = len(re.findall("\n", text[len(text.rstrip("\r\n")) :]))
    text += "\n" * max(0, 2 - line_ends) if text else ""
    left_open = (one.fence for one in prose.code_blocks(text + "more") if one.end > len(text))
    return text + "".join(f"{fence}\n\n" for fence in left_open)
