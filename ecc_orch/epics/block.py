"""ECC's coordination block in an issue's body. Whatever else is in the body, or in the block, is kept."""

import json
import re
from typing import Any

import msgspec
from msgspec import Struct

from ecc_state.errors import EccError

SCHEMA = "ecc.github.coordination.v1"
MAX_BODY = 65_536

Block = dict[str, Any]


class Audit(Struct, frozen=True):
    """The comment that a change is owed. It is written with the change, so a crash cannot lose it."""

    id: str
    by: str | None
    at: str
    since: str  # by GitHub's clock
    text: str


class Ours(Struct, frozen=True, rename="camel", omit_defaults=True):
    """Under the key `ecc`. ECC drops it when it writes, and then validation and review have to be done again."""

    claim: str | None = None  # the commit of the claim's ref
    validated_commit: str | None = None
    reviewed_commit: str | None = None
    published_commit: str | None = None
    validation_digest: str | None = None  # of all that the last one said
    review_digest: str | None = None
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


def _find(body: str, marker: str) -> re.Match[str] | None:
    """The last one, since an earlier one may be an example in somebody's text."""
    start, end = (rf"<!--\s*{re.escape(marker)}:{edge}\s*-->" for edge in ("start", "end"))
    blocks = re.finditer(rf"^[ \t\ufeff]*{start}((?:(?!^[ \t]*{start}).)*?){end}", body, re.DOTALL | re.MULTILINE)
    return max(blocks, key=re.Match.start, default=None)


def has_block(body: str, marker: str) -> bool:
    return _find(body, marker) is not None


def read(body: str, marker: str) -> Block | None:
    if not (found := _find(body, marker)):
        return None
    try:
        block = json.loads(re.sub(r"\A```(?i:json)?|```\Z", "", found[1].strip()))
        state_of(block)
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise EccError(f"its coordination block is not valid: {error}", "mend it on GitHub, or delete it") from error
    return fresh() | dict(block)


def state_of(block: Block) -> State:
    present = {key: value for key, value in block.items() if value is not None} if isinstance(block, dict) else block
    return msgspec.convert(present, State, strict=False)


def human_text(body: str, marker: str) -> str:
    found = _find(body, marker)
    return body[: found.start()] + body[found.end() :] if found else body


def with_text_added(body: str, marker: str, text: str) -> str:
    found = _find(body, marker)
    before, after = (body[: found.start()], body[found.start() :]) if found else (body, "")
    return f"{_ending_a_paragraph(before)}{text}\n\n{after}"


def written(body: str, marker: str, block: Block) -> str:
    # With these respelled, no title can end the fence or the block, or mention anybody.
    content = re.sub(
        "[`<>\ud800-\udfff]", lambda char: f"\\u{ord(char[0]):04x}", json.dumps(block, indent=2, ensure_ascii=False)
    )
    text = f"<!-- {marker}:start -->\n```json\n{content}\n```\n<!-- {marker}:end -->"
    found = _find(body, marker)
    body = body[: found.start()] + text + body[found.end() :] if found else _ending_a_paragraph(body) + text
    if len(body) > MAX_BODY:
        raise EccError(f"with its block, its body would be over GitHub's limit of {MAX_BODY} characters", "shorten it")
    return body


def _ending_a_paragraph(text: str) -> str:
    line_ends = len(re.findall("\n", text[len(text.rstrip("\r\n")) :]))
    return text + "\n" * max(0, 2 - line_ends) if text else ""
