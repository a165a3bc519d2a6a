"""Claude Code's conversations."""

import os
import re
import sys
import unicodedata
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct, field

from ecc_orch.agents import homes
from ecc_orch.conversations.formats import stored
from ecc_orch.conversations.formats.base import Format, Outline, Presence
from ecc_orch.conversations.formats.outlining import Draft, NotObject, text_in, with_subagents
from ecc_orch.conversations.formats.stored import Record
from ecc_orch.transcripts.reader import StateReader

_NAME_LENGTH = 200
_EDITS = ("Write", "Edit", "MultiEdit", "NotebookEdit")
_NOT_A_PROMPT = re.compile(
    r"<(command-(name|message|args)|local-command-\w+|bash-(input|stdout|stderr)|task-notification|teammate-message)\b"
)
_CONTEXT = re.compile(r"\A(<(system-reminder|ide_opened_file|ide_selection)>.*?</\2>\s*)+", re.DOTALL)

# Resuming takes up modes, worktrees, agents, backups of files and deferred calls from the other kinds, and every
# release adds some. So it is what stays that is listed.
_CHAINED = ("user", "assistant", "system", "attachment", "progress")
_LABELS = ("summary", "ai-title", "custom-title", "last-prompt", "cost-state")
_NOTICES = ("compact_boundary", "microcompact_boundary", "local_command", "api_error", "turn_duration")
_ATTACHED = ("queued_command", "file", "directory", "edited_text_file", "selected_lines_in_ide")
_LINKS = ("type", "uuid", "parentUuid", "isSidechain", "timestamp", "cwd", "sessionId", "version")
_SETTINGS = ("permissionMode", "slug", "teamName", "agentName")  # the slug names a file that plan mode may write
_TIMERS = ("CronCreate", "ScheduleWakeup")


class _Outline(Draft):
    editing: dict[str, str] = field(default_factory=dict)  # by call id, until the result says whether it was written


class _Input(Struct, gc=False):
    file_path: Any = None
    notebook_path: Any = None


class _Block(Struct, gc=False):
    type: Any = None
    text: Any = None
    id: Any = None
    name: Any = None
    input: _Input | NotObject = None
    tool_use_id: Any = None
    is_error: Any = None


class _Message(Struct, gc=False):
    content: list[_Block | str | None] | str | None = None
    stop_reason: Any = None


class _Attachment(Struct, gc=False):
    type: Any = None
    prompt: Any = None
    commandMode: Any = None
    isMeta: Any = None
    origin: Any = None


class _Record(Struct, gc=False):
    type: Any = None
    subtype: Any = None
    timestamp: Any = None
    cwd: Any = None
    message: _Message | NotObject = None
    attachment: _Attachment | NotObject = None
    origin: Any = None
    isMeta: Any = None
    isSidechain: Any = None
    isCompactSummary: Any = None
    isApiErrorMessage: Any = None


class Claude(Format):
    program = "claude"
    resume_arguments = ("--resume",)

    def outline(self, transcript: Path, conversation_id: str) -> Outline:
        subagents = (transcript.parent / transcript.stem / "subagents").rglob("agent-*.jsonl")
        return with_subagents(_reader.read(transcript), subagents, _reader.read)

    def _restore(self, conversation_id: str, content: Path, folder: Path, env: Mapping[str, str]) -> Path:
        projects, name = Path(homes.claude(env), "projects"), f"{conversation_id}.jsonl"
        harmless = _harmless(content, conversation_id, folder)
        return stored.install(projects / _project_name(folder) / name, harmless, projects.glob(f"*/{name}"))

    def presence(self, conversation_id: str, folder: str, last_written: float, env: Mapping[str, str]) -> Presence:
        from ecc_orch.system.processes import still_runs

        states = list(_live_states(env))
        ours = [state for state in states if state.sessionId == conversation_id]
        if any(still_runs(state.pid, state.startedAt / 1000, state.procStart) for state in ours):
            return "running"
        if ours:
            return "killed"
        # Older releases keep no such file.
        silent = {one.pid for one in self._standing_in(folder, last_written)} - {state.pid for state in states}
        return "running" if silent else "gone"


class _LiveState(Struct):
    pid: int
    sessionId: str
    startedAt: float
    procStart: str | None = None
    pidDomain: str = ""


def _live_states(env: Mapping[str, str]) -> Iterator[_LiveState]:
    """`sessions/PID.json`, which Claude removes as it exits. A pid in another container says nothing here."""
    namespace = ""
    with suppress(OSError):
        namespace = os.readlink("/proc/self/ns/pid")
    for file in Path(homes.claude(env), "sessions").glob("*.json"):
        with suppress(OSError, ValueError, msgspec.DecodeError):
            state = msgspec.json.decode(file.read_bytes(), type=_LiveState)
            if ":pid:[" not in state.pidDomain or state.pidDomain.endswith(namespace):
                yield state


def _project_name(folder: Path) -> str:
    """As JavaScript computes it, in UTF-16 units. On macOS it composes accents first."""
    path = unicodedata.normalize("NFC", str(folder)) if sys.platform == "darwin" else str(folder)
    units = memoryview(path.encode("utf-16", errors="replace")).cast("H")[1:]
    name = re.sub(r"[^A-Za-z0-9]", "-", "".join(map(chr, units)))
    if len(name) <= _NAME_LENGTH:
        return name
    number, digits = 0, ""
    for unit in units:
        number = (number * 31 + unit) % 2**32
    number = min(number, 2**32 - number)
    while number or not digits:
        number, digit = divmod(number, 36)
        digits = "0123456789abcdefghijklmnopqrstuvwxyz"[digit] + digits
    return f"{name[:_NAME_LENGTH]}-{digits}"


def _harmless(content: Path, conversation_id: str, folder: Path) -> Iterator[Record]:
    """One record for each, so that a checkpoint's place in the transcript stays what it was."""
    last_id = None  # a fork begins with records of the conversation that it came from
    timers: set[str] = set()
    for record in stored.records(content):
        kind = record.get("type")
        if kind in ("user", "assistant"):
            last_id = record.get("sessionId", last_id)
            _disarm_timers(record, timers)
        elif kind == "system" and record.get("subtype") not in _NOTICES:
            record = stored.only(record, _LINKS) | {"subtype": "omitted"}
        elif kind == "attachment" and stored.object_in(record.get("attachment")).get("type") not in _ATTACHED:
            record = stored.only(record, _LINKS) | {"attachment": {"type": "omitted"}}
        elif kind not in (*_CHAINED, *_LABELS):
            record = {"type": "omitted"}
        ours = {"cwd": str(folder), "sessionId": conversation_id, "session_id": conversation_id}
        yield stored.without(record, _SETTINGS) | stored.only(ours, {*record, *(["cwd"] if kind in _CHAINED else [])})
    if last_id != conversation_id:
        raise stored.not_its_transcript()


def _disarm_timers(record: Record, timers: set[str]) -> None:
    """Claude would set them again from their calls and results, and so send their prompts with nobody asking."""
    for block in stored.objects_in(stored.object_in(record.get("message")).get("content")):
        if block.get("name") in _TIMERS:
            timers.add(str(block.get("id")))
            block["input"] = {}
        elif str(block.get("tool_use_id")) in timers:
            record.pop("toolUseResult", None)


def _fold(outline: _Outline, records: list[_Record]) -> None:
    for record in records:
        outline.add_time(record.timestamp)
        if isinstance(record.cwd, str):
            outline.folder = record.cwd
        message, attached = record.message, record.attachment
        if type(message) is _Message and record.type in ("user", "assistant"):
            has_results = _tools(outline, message)
            if not record.isSidechain:
                _turn(outline, record, message, has_results)
        elif record.subtype == "turn_duration":
            outline.mid_turn = False
        elif type(attached) is _Attachment and _was_typed_meanwhile(attached):
            _prompt(outline, text_in(attached.prompt), attached.origin)


def _was_typed_meanwhile(attached: _Attachment) -> bool:
    return attached.type == "queued_command" and attached.commandMode in (None, "prompt") and not attached.isMeta


def _turn(outline: _Outline, record: _Record, message: _Message, has_results: bool) -> None:
    if record.type == "assistant":
        outline.mid_turn = message.stop_reason in (None, "tool_use", "pause_turn") and not record.isApiErrorMessage
    elif (text := text_in(message.content)).startswith("[Request interrupted by user"):
        outline.mid_turn = False
    elif not (has_results or record.isMeta or record.isCompactSummary):
        _prompt(outline, text or "[image]", record.origin)


def _prompt(outline: _Outline, text: str, origin: object) -> None:
    text = _CONTEXT.sub("", text)
    if text and stored.object_in(origin).get("kind", "human") == "human" and not _NOT_A_PROMPT.match(text):
        outline.add_prompt(text)


def _tools(outline: _Outline, message: _Message) -> bool:
    """Note what was written, and say whether it holds results."""
    has_results = False
    for block in message.content if isinstance(message.content, list) else ():
        if type(block) is not _Block:
            continue
        if block.type == "tool_result":
            has_results = True
            if (path := outline.editing.pop(str(block.tool_use_id), None)) and not block.is_error:
                outline.add_file(path)
        elif block.type == "tool_use" and block.name in _EDITS and type(block.input) is _Input:
            outline.editing[str(block.id)] = str(block.input.file_path or block.input.notebook_path or "")
    return has_results


_reader = StateReader("claude-outline-1", _Record, _fold, _Outline)
FORMAT = Claude()
