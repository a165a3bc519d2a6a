"""Claude Code's transcript format, with the other spellings of its fields that ECC accepts."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec import Raw, Struct

from ecc_orch.agents import homes
from ecc_orch.transcripts.calls import Calls
from ecc_orch.transcripts.digest import Digest, ToolKind, Wake, parse_input
from ecc_orch.transcripts.reader import Reader
from ecc_state.clock import LATEST_TIME, recorded_time

_KINDS: dict[str, ToolKind] = {"Bash": "shell", "ScheduleWakeup": "wake"}

# A field of an unexpected type is ignored; it does not make its line an error.
_Scalar = str | float | bool | None
_NotObject = _Scalar | list[Raw]


class _Opaque(Struct, gc=False):
    pass


class _Block(Struct, gc=False):
    """A tool call, a tool result, or other content."""

    type: Any = None
    id: Any = None
    name: Any = None
    input: Raw = Raw(b"{}")
    content: Raw = Raw(b"")
    tool_use_id: Any = None
    toolUseId: Any = None


class _Outcome(Struct, gc=False):
    id: Any = None
    tool_use_id: Any = None
    toolUseId: Any = None
    scheduledFor: Any = None


_Content = list[_Block | _NotObject] | _Scalar | _Opaque


class _Message(Struct, gc=False):
    role: Any = None
    content: _Content = None
    stop_reason: Any = None
    timestamp: Any = None
    sessionId: Any = None


class _Record(Struct, gc=False):
    type: Any = None
    timestamp: Any = None
    message: _Message | _NotObject = None
    isMeta: Any = None
    toolUseResult: _Outcome | _NotObject = None
    sessionId: Any = None
    session_id: Any = None
    session: _Outcome | _NotObject = None
    createdAt: Any = None
    created_at: Any = None
    content: _Content = None
    tool_use: _Block | _NotObject = None
    toolUse: _Block | _NotObject = None
    tool_result: _Outcome | _NotObject = None
    toolResult: _Outcome | _NotObject = None
    id: Any = None
    name: Any = None
    input: Raw = Raw(b"{}")
    tool_use_id: Any = None
    toolUseId: Any = None


def read(path: Path) -> Digest:
    """The digest of a transcript; callers must not change it. Raises OSError if the file cannot be read."""
    return reader.read(path)


def projects_folder(home: Path | None = None) -> Path:
    """Where Claude Code keeps the transcripts of `home`, or by default of this user."""
    return Path(homes.claude({"HOME": str(home)} if home else os.environ), "projects")


def _fold(digest: Digest, records: list[_Record]) -> None:
    fold = _Fold(digest)
    for record in records:
        fold.add(record)
    fold.calls.settle()
    digest.conversation_id = _conversation_id(records[-1])


class _Fold:
    def __init__(self, digest: Digest) -> None:
        self.digest = digest
        self.calls = Calls(digest, _KINDS)

    def add(self, record: _Record) -> None:
        digest = self.digest
        at = recorded_time(record.timestamp) or _other_time(record)
        if at is not None and (digest.last_event_at is None or at > digest.last_event_at):
            digest.last_event_at = at
        if record.type == "assistant":
            self._progress(at)
        if type(record.message) is _Message:
            self._message(record, record.message, at)
        if record.content or record.tool_use or record.toolUse or record.id or record.tool_use_id or record.toolUseId:
            self._flat_record(record, at)
        if outcome := record.toolUseResult or record.tool_result or record.toolResult:
            self._outcome(outcome)

    def _message(self, record: _Record, message: _Message, at: float | None) -> None:
        has_tools = self._blocks(record, message.content, at)
        if record.type != "assistant" and message.role == "assistant":
            self._progress(at)
        if not has_tools and (message.stop_reason == "end_turn" or (record.type == "user" and not record.isMeta)):
            self.calls.end_turn()

    def _flat_record(self, record: _Record, at: float | None) -> None:
        self._blocks(record, record.content, at)
        if type(call := record.tool_use or record.toolUse) is _Block:
            self._start(call, at)
        if record.type == "tool_use":
            self._start(record, at)
        elif record.type == "tool_result":
            self._outcome(record)

    def _blocks(self, record: _Record, content: _Content, at: float | None) -> bool:
        has_tools = False
        if type(content) is list:
            for block in content:
                if type(block) is not _Block:
                    continue
                if block.type == "tool_use":
                    has_tools = True
                    self._start(block, at)
                elif block.type == "tool_result":
                    has_tools = True
                    self._finish(record, block)
        return has_tools

    def _progress(self, at: float | None) -> None:
        digest = self.digest
        if at is not None and (digest.last_progress_at is None or at > digest.last_progress_at):
            digest.last_progress_at = at

    def _start(self, call: _Block | _Record, at: float | None) -> None:
        if not call.id:
            return
        self._progress(at)
        if at is None:
            at = self.digest.last_event_at
        self.calls.start(str(call.id), str(call.name or "unknown"), at, call.input)
        if call.name == "ScheduleWakeup" and at is not None:
            self.digest.latest_wake = _wake(str(call.id), at, call.input) or self.digest.latest_wake
            self.calls.end_turn()  # polling on a timer is waiting, not looping

    def _finish(self, record: _Record, block: _Block) -> None:
        call_id = str(block.tool_use_id or block.toolUseId or block.id)
        self.calls.finish(call_id, block.content)
        wake = self.digest.latest_wake
        if wake and wake.call_id == call_id and type(record.toolUseResult) is _Outcome:
            recorded = recorded_time(record.toolUseResult.scheduledFor)
            if recorded and recorded > wake.scheduled_at:
                wake.due_at = recorded

    def _outcome(self, outcome: object) -> None:
        if isinstance(outcome, _RESULTS) and (call_id := outcome.tool_use_id or outcome.toolUseId or outcome.id):
            # These spellings keep the result in no fixed field. Its id stands in, so it never counts as unchanged.
            self.calls.finish(str(call_id), str(call_id).encode())


_RESULTS = (_Outcome, _Record)


def _other_time(record: _Record) -> float | None:
    return (
        recorded_time(record.createdAt)
        or recorded_time(record.created_at)
        or recorded_time(getattr(record.message, "timestamp", None))
    )


def _wake(call_id: str, at: float, input_json: Raw) -> Wake | None:
    given = parse_input(bytes(input_json))
    with suppress(AttributeError, TypeError, ValueError, OverflowError):
        delay = float(
            given.get("delaySeconds") or given.get("delay_seconds") or given.get("seconds") or given.get("delay")
        )
        if 0 < delay < LATEST_TIME - at:
            return Wake(call_id, at, delay, at + delay, str(given["reason"]) if given.get("reason") else None)
    return None


def _conversation_id(record: _Record) -> str | None:
    found = (
        record.sessionId
        or record.session_id
        or getattr(record.session, "id", None)
        or getattr(record.message, "sessionId", None)
    )
    return str(found) if found else None


reader = Reader("claude-1", _Record, _fold)
