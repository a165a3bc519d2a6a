"""Gemini CLI's chat files, in which a message is written again, whole, each time that it changes."""

import glob
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Raw, Struct, field

from ecc_orch.transcripts.calls import Calls
from ecc_orch.transcripts.digest import Digest, ToolKind
from ecc_orch.transcripts.reader import StateReader
from ecc_state.clock import recorded_time
from ecc_state.text import shorten

_KINDS: dict[str, ToolKind] = {"run_shell_command": "shell"}
_FINISHED = ("success", "error", "cancelled")
_PROCESS_GROUP = re.compile(rb"Process Group PGID: \d+")  # in every command's result, and never the same
_CLEARING = ("/clear", "/new")
_CLEARING_SECONDS = 10


class Chat(Digest):
    started_at: float | None = None
    first_prompt: str | None = None  # its id; None again once it is taken back, which leaves nothing to resume
    prompted_at: float | None = None
    last_words: str | None = None  # of the turn: the model's, or an error
    failed: bool = False
    calling: str | None = None  # the id of the last message with calls
    committing: list[tuple[float, float]] = field(default_factory=list)  # when commands that say `commit` ran
    answered: set[str] = field(default_factory=set)  # those of its calls that have finished


class _Response(Struct, gc=False):
    id: str = ""
    response: Raw = Raw(b"")


class _Part(Struct, gc=False):
    text: str = ""
    functionResponse: _Response | None = None


_Content = list[_Part | str] | _Part | str | None


class _Call(Struct, gc=False):
    id: str = ""
    name: str = "unknown"
    args: Raw = Raw(b"{}")
    status: str | None = None
    timestamp: str | None = None
    result: _Content = None


class _Record(Struct, gc=False):
    """The header, a message, or a change to those before it."""

    sessionId: str | None = None
    startTime: str | None = None
    id: str | None = None
    type: str | None = None
    timestamp: str | None = None
    content: _Content = None
    toolCalls: list[_Call] | None = None
    rewind_to: str | None = field(default=None, name="$rewindTo")


def read(path: Path) -> Chat:
    """Callers must not change it. Raises OSError."""
    return _reader.read(path)


def find(user_folder: Path, conversation_id: str) -> Path | None:
    """A file's name holds only the start of the id."""
    for path in sorted(user_folder.glob(f"tmp/*/chats/session-*-{glob.escape(conversation_id[:8])}.jsonl")):
        with suppress(OSError):
            if read(path).conversation_id == conversation_id:
                return path
    return None


def after_clearing(path: Path) -> Path:
    """The chat that `/clear` began in place of this one, or else this one. Raises OSError.

    Only the log of what was typed tells that from a chat which somebody else began in the same folder.
    """
    chat = read(path)
    try:
        typed = msgspec.json.decode((path.parent.parent / "logs.json").read_bytes(), type=list[dict[str, Any]])
    except (FileNotFoundError, msgspec.DecodeError):
        return path
    clears = [
        (recorded_time(e.get("timestamp")) or 0, e.get("sessionId")) for e in typed if e.get("message") in _CLEARING
    ]
    # The log goes on under the id that the process began with, however often it is cleared.
    ours = [chat.conversation_id, *(by for at, by in clears if 0 <= (chat.started_at or 0) - at < _CLEARING_SECONDS)]
    cleared_at = min((at for at, by in clears if by in ours and at > (chat.last_event_at or 0)), default=None)
    if cleared_at is None:
        return path
    begun = ((read(other).started_at or 0, other) for other in path.parent.glob("session-*.jsonl"))
    return min((pair for pair in begun if pair[0] >= cleared_at), default=(0, path))[1]


def _fold(chat: Chat, records: list[_Record]) -> None:
    calls = Calls(chat, _KINDS)
    for record in records:
        at = _note_time(chat, record.timestamp)
        if record.startTime:
            chat.conversation_id, chat.started_at = record.sessionId, recorded_time(record.startTime)
        elif record.rewind_to and record.rewind_to == chat.first_prompt:
            chat.first_prompt = None
        elif record.type == "user":
            _user(chat, calls, record, at)
        elif record.type in ("gemini", "error"):
            chat.last_words, chat.failed = shorten(_text(record.content), 300) or None, record.type == "error"
            chat.last_progress_at = chat.last_event_at
            _calls(chat, calls, record, at)
    calls.settle()


def _user(chat: Chat, calls: Calls, record: _Record, at: float | None) -> None:
    if responses := _responses(record.content):
        for response in responses:  # after a crash, this is the only result that a call gets
            calls.finish(response.id, response.response)
    elif not _text(record.content).startswith("<session_context>"):
        chat.first_prompt = chat.first_prompt or record.id
        chat.prompted_at, chat.last_words, chat.failed = at, None, False
        calls.end_turn()


def _calls(chat: Chat, calls: Calls, record: _Record, at: float | None) -> None:
    if record.toolCalls and record.id != chat.calling:
        chat.calling, chat.answered = record.id, set()
    for call in record.toolCalls or ():
        if call.id in chat.answered:
            continue
        calls.start(call.id, call.name, at, call.args)
        if call.status in _FINISHED:
            ended = _note_time(chat, call.timestamp)
            if at and ended and call.name in _KINDS and b"commit" in bytes(call.args):
                chat.committing.append((at, ended))
            chat.answered.add(call.id)
            result = b"".join(bytes(response.response) for response in _responses(call.result))
            calls.finish(call.id, _PROCESS_GROUP.sub(b"", result))


def _note_time(chat: Chat, timestamp: str | None) -> float | None:
    if at := recorded_time(timestamp):
        chat.last_event_at = max(at, chat.last_event_at or 0)
    return at


def _parts(content: _Content) -> list[_Part]:
    listed = content if isinstance(content, list) else [content or ""]
    return [_Part(part) if isinstance(part, str) else part for part in listed]


def _text(content: _Content) -> str:
    return "".join(part.text for part in _parts(content))


def _responses(content: _Content) -> list[_Response]:
    return [part.functionResponse for part in _parts(content) if part.functionResponse]


_reader = StateReader("gemini-2", _Record, _fold, Chat)
