"""Entire's `metadata.json`, at both levels. Anyone may have written what is read here."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any, Self, TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from ecc_state import __version__
from ecc_state.clock import epoch
from ecc_state.errors import EccError

STRATEGY = "manual-commit"
IMPORTED, REVIEW = "imported", "agent_review"
TRANSCRIPT, HASH, PROMPTS, METADATA = "full.jsonl", "content_hash.txt", "prompt.txt", "metadata.json"
PROMPT_SEPARATOR = "\n\n---\n\n"

T = TypeVar("T")


class Usage(Struct, frozen=True):
    """The counts leave out the subagents'."""

    input_tokens: int = 0
    cache_creation_tokens: int = 0
    cache_read_tokens: int = 0
    output_tokens: int = 0
    api_call_count: int = 0
    subagent_tokens: "Usage | msgspec.UnsetType | None" = msgspec.UNSET

    @property
    def counts(self) -> tuple[int, int, int, int, int]:
        return (
            self.input_tokens,
            self.cache_creation_tokens,
            self.cache_read_tokens,
            self.output_tokens,
            self.api_call_count,
        )

    @property
    def with_subagents(self) -> "Usage":
        own = Usage(*self.counts)
        return own.plus(self.subagent_tokens.with_subagents) if self.subagent_tokens else own

    @property
    def total(self) -> int:
        return sum(self.with_subagents.counts[:-1])

    def plus(self, other: Self, sign: int = 1) -> "Usage":
        counts: list[Any] = [max(0, a + sign * b) for a, b in zip(self.counts, other.counts, strict=True)]
        if not (self.subagent_tokens or other.subagent_tokens):
            return Usage(*counts)
        below = (self.subagent_tokens or Usage()).plus(other.subagent_tokens or Usage(), sign)
        return replace(Usage(*counts), subagent_tokens=below if below.total else msgspec.UNSET)


class Progress(Struct, frozen=True):
    """How far a conversation has got, counted from its start."""

    turns: int = 0
    lines: int = 0
    usage: Usage = Usage()
    cost_usd: float | None = 0


class Ours(Struct, frozen=True):
    """What Entire's format has no place for. Entire ignores it."""

    cost_usd: float | None = None  # None if a model has no known price
    since: Progress = Progress()
    reached: Progress | None = None  # this checkpoint's part lies between the two


class Session(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One conversation's part in a checkpoint."""

    cli_version: str | None = None
    checkpoint_id: str | None = None
    session_id: str
    strategy: str | None = None
    created_at: str = ""
    branch: str | None = None
    checkpoints_count: int | None = None
    files_touched: list[str] | None = None
    agent: str | None = None
    model: str | None = None
    kind: str | None = None
    review_skills: list[str] | None = None
    checkpoint_transcript_start: int = 0
    transcript_lines_at_start: int = 0
    token_usage: Usage | None = None
    ecc: Ours | None = None


def decode(content: bytes, shape: type[T], checkpoint: str) -> T:
    try:
        return msgspec.json.decode(content.removeprefix(b"\xef\xbb\xbf"), type=shape)
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise EccError(f"checkpoint {checkpoint} has a damaged {METADATA}: {error}") from error


def encode(document: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(document), indent=2) + b"\n"


def added_up(sessions: Iterable[Session]) -> Usage:
    total = Usage()
    for session in sessions:
        total = total.plus(session.token_usage or Usage())
    return total


def summary(checkpoint: str, folder: str, sessions: dict[str, Session], before: dict[str, Any]) -> dict[str, Any]:
    """`sessions` is by slot. Whatever else `before` says, of the whole or of a slot, is kept."""
    listed = before.get("sessions")
    known = {str(entry.get("metadata")): entry for entry in listed or () if isinstance(entry, dict)}
    files = {"metadata": METADATA, "transcript": TRANSCRIPT, "content_hash": HASH, "prompt": PROMPTS}
    paths = [{key: f"/{folder}{slot}{name}" for key, name in files.items()} for slot in sessions]
    branches = [session.branch for session in sessions.values() if session.branch]
    kinds = {session.kind for session in sessions.values()}
    return before | {
        "cli_version": f"ecc {__version__}",
        "checkpoint_id": checkpoint,
        "strategy": before.get("strategy") or STRATEGY,
        **({"branch": branches[-1]} if branches else {}),
        "checkpoints_count": sum(session.checkpoints_count or 0 for session in sessions.values()),
        "files_touched": sorted({file for session in sessions.values() for file in session.files_touched or ()}),
        "sessions": [known.get(entry["metadata"], {}) | entry for entry in paths],
        "token_usage": added_up(sessions.values()),
        **({"has_review": True} if REVIEW in kinds else {}),
        **({"imported": True} if kinds == {IMPORTED} else {}),
    }


def when(created_at: str) -> float:
    """0 for a time that cannot be read."""
    with suppress(ValueError, OverflowError):
        return epoch(created_at)
    return 0
