"""What a Claude Code transcript says about its conversation."""

from pathlib import Path
from typing import Any

from msgspec import Raw, Struct

from ecc_orch.inspection.conversation import (
    Conversation,
    NotObject,
    abridged,
    message_text,
    text_or_none,
)
from ecc_orch.transcripts.reader import StateReader
from ecc_state.clock import recorded_time


class _Message(Struct, gc=False):
    model: Any = None
    stop_reason: Any = None
    content: Raw = Raw(b"null")


class _Record(Struct, gc=False, rename="camel"):
    type: Any = None
    timestamp: Any = None
    cwd: Any = None
    git_branch: Any = None
    version: Any = None
    is_meta: Any = None
    is_sidechain: Any = None
    ai_title: Any = None
    custom_title: Any = None
    message: _Message | NotObject = None


class _Seen(Struct):
    events: int = 0
    parse_errors: int = 0
    oversized_lines: int = 0
    started: str | None = None
    updated: str | None = None
    folder: str | None = None
    branch: str | None = None
    version: str | None = None
    model: str | None = None
    given_title: str | None = None
    made_title: str | None = None
    prompt: bytes = b""  # both as JSON
    answer: bytes = b"null"

    def add(self, record: _Record) -> None:
        self.updated = text_or_none(record.timestamp) or self.updated
        self.started = self.started or self.updated
        self.folder = self.folder or text_or_none(record.cwd)  # later ones follow the agent's `cd`
        self.branch = text_or_none(record.git_branch) or self.branch
        self.version = text_or_none(record.version) or self.version
        self.given_title = text_or_none(record.custom_title) or self.given_title
        self.made_title = text_or_none(record.ai_title) or self.made_title
        message = record.message
        if not isinstance(message, _Message) or record.is_meta or record.is_sidechain:
            return
        if record.type == "user" and not self.prompt:
            text = message_text(message.content)
            if text and not text.startswith(("<command-", "<local-command-")):
                self.prompt = bytes(message.content)
        elif record.type == "assistant" and message.model != "<synthetic>":  # which is how API errors are written
            self.model = text_or_none(message.model) or self.model
            if message.stop_reason == "end_turn":
                self.answer = bytes(message.content)


def _fold(seen: _Seen, records: list[_Record | NotObject]) -> None:
    for record in records:
        if isinstance(record, _Record):
            seen.add(record)


_reader = StateReader[_Record | NotObject, _Seen]("claude-inspection-1", _Record | NotObject, _fold, _Seen)  # type: ignore[arg-type]


def read_transcript(path: Path) -> Conversation:
    seen = _reader.read(path)
    prompt, answer = message_text(Raw(seen.prompt or b"null")), message_text(Raw(seen.answer))
    return Conversation(
        id=path.stem,
        label=seen.given_title or seen.made_title,
        folder=seen.folder,
        branch=seen.branch,
        objective=abridged(prompt),
        touched_at=recorded_time(seen.updated),
        summary=[abridged(answer)] if answer else [],
        artifacts={
            "sessionFile": str(path),
            "context": None,
            "model": seen.model,
            "cliVersion": seen.version,
            "startedAt": seen.started,
            "updatedAt": seen.updated,
            "recordCount": seen.events,
        },
    )
