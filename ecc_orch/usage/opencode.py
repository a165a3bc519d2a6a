"""Usage in OpenCode's database, or in the folder of JSON files that came before it."""

import copy
import errno
import os
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from ecc_orch.transcripts.bookmarks import Stamp
from ecc_orch.usage.ledger import UNKNOWN_MODEL, Ledger, text_of, unreadable
from ecc_orch.usage.request import Request
from ecc_state.errors import EccError
from ecc_state.foreign import opencode_usage, read_rows

OVERLAP_MS = 60_000  # a row is dated before it is committed, so it may appear after a later one
MAX_REMEMBERED = 256
_OWN_MESSAGES = "SELECT id FROM message WHERE session_id = :session AND time_updated >= :since"


class _Time(Struct, frozen=True):
    created: float | None = None
    start: float | None = None
    end: float | None = None


class _Cache(Struct, frozen=True):
    read: int = 0
    write: int = 0


class _Tokens(Struct):
    input: int
    output: int
    reasoning: int = 0
    total: int | None = None
    cache: _Cache = _Cache()


class _Session(Struct):
    id: str
    parentID: str | None = None
    time: _Time = _Time()


class _Message(Struct):
    role: str
    parentID: str | None = None
    modelID: str = UNKNOWN_MODEL
    providerID: str | None = None
    tokens: _Tokens | None = None
    time: _Time = _Time()


class _CallState(Struct):
    status: str = ""
    input: Any = None
    error: Any = None
    time: _Time = _Time()


class _Part(Struct):
    tool: str | None = None
    text: str | None = None
    state: _CallState | None = None


class _Reading(NamedTuple):
    stamps: object
    newest_ms: int
    main: Ledger
    subagents: Ledger


_readings: dict[tuple[Path, str], _Reading] = {}


def ledgers(transcript: Path, conversation_id: str) -> list[Ledger]:
    """Given either store, the other is looked for beside it. A session that is in both is read from the database."""
    transcript.stat()
    is_folder = transcript.is_dir()
    database = transcript.parent / "opencode.db" if is_folder else transcript
    storage = transcript if is_folder else transcript.parent / "storage"
    reading = None
    try:
        if database.exists():
            reading = _from_database(database, conversation_id)
        elif not (storage / "session").is_dir():
            raise EccError("it has no folder of sessions")
        reading = reading or _from_files(storage, conversation_id)
    except (EccError, msgspec.DecodeError) as error:
        raise unreadable(transcript, error) from error
    if not reading:
        raise FileNotFoundError(errno.ENOENT, f"no session {conversation_id}", str(transcript))
    return [reading.main.checked(transcript), reading.subagents]


def _from_database(database: Path, session: str) -> _Reading | None:
    stamps = [Stamp.of(database.stat())]
    with suppress(FileNotFoundError):
        log = os.stat(f"{database}-wal")
        stamps += [Stamp.of(log)] if log.st_size else []
    known = _readings.get((database, session))
    if known and known.stamps == stamps:
        return known
    newest, main, subagents = copy.deepcopy(known[1:]) if known else (0, Ledger(), Ledger())
    rows = opencode_usage(database, session, newest - OVERLAP_MS)
    if rows is None:
        return None
    replies, skills = rows
    own = {row["id"] for row in read_rows(database, _OWN_MESSAGES, session=session, since=newest - OVERLAP_MS)}
    for row in replies:
        ledger = main if row["id"] in own else subagents
        _reply(ledger, row["id"], msgspec.json.decode(row["data"], type=_Message), row["session_created"])
    for row in skills:
        _skill(main, row["id"], msgspec.json.decode(row["data"], type=_Part), row["session_created"], row["prompt"])
    newest = max([newest, *(row["time_updated"] for row in replies + skills)])
    return _remember(database, session, _Reading(stamps, newest, main, subagents))


def _from_files(storage: Path, session: str) -> _Reading | None:
    """Old versions rewrite a reply's file when it is complete, so unchanged messages mean unchanged usage."""
    headers = {path.stem: path for path in storage.glob("session/*/*.json")}
    if session not in headers:
        return None
    sessions = [msgspec.json.decode(path.read_bytes(), type=_Session) for path in headers.values()]
    family = {each.id: each for each in sessions if each.id == session}
    while children := {each.id: each for each in sessions if each.parentID in family and each.id not in family}:
        family |= children
    files = {path: each for each in family.values() for path in sorted((storage / "message" / each.id).glob("*.json"))}
    stamps = [Stamp.of(path.stat()) for path in files]
    if (known := _readings.get((storage, session))) and known.stamps == stamps:
        return known
    main, subagents = Ledger(), Ledger()
    prompts = {}
    for path, owner in files.items():
        message = msgspec.json.decode(path.read_bytes(), type=_Message)
        part_files = sorted((storage / "part" / path.stem).glob("*.json"))
        parts = {file.stem: msgspec.json.decode(file.read_bytes(), type=_Part) for file in part_files}
        if message.role != "assistant":
            prompts[path.stem] = next((part.text for part in parts.values() if part.text), None)
            continue
        _reply(main if owner.id == session else subagents, path.stem, message, owner.time.created)
        for key, part in parts.items():
            _skill(main, key, part, owner.time.created, prompts.get(message.parentID or ""))
    return _remember(storage, session, _Reading(stamps, 0, main, subagents))


def _remember(store: Path, session: str, reading: _Reading) -> _Reading:
    reading.main.settle()
    reading.subagents.settle()
    if len(_readings) >= MAX_REMEMBERED and (store, session) not in _readings:
        _readings.clear()
    _readings[store, session] = reading
    return reading


def _is_replayed(at_ms: float | None, session_created_ms: float | None) -> bool:
    """A fork copies its parent's messages under new ids, but with their old times."""
    return bool(at_ms and session_created_ms and at_ms < session_created_ms)


def _reply(ledger: Ledger, key: str, message: _Message, session_created_ms: float | None) -> None:
    if not (tokens := message.tokens):
        ledger.uncounted_reply = True
    elif not _is_replayed(message.time.created, session_created_ms):
        read, written = tokens.cache.read, tokens.cache.write
        output = tokens.output + tokens.reasoning
        if tokens.total == tokens.input + tokens.output + read + written:  # some versions count reasoning as output
            output = tokens.output
        at = _seconds(message.time.created)
        ledger.add(key, Request(message.modelID, at, tokens.input, output, read, written, 0, message.providerID))
        ledger.add_turn(message.parentID, at)  # the prompt that it answers


def _skill(ledger: Ledger, key: str, part: _Part, session_created_ms: float | None, prompt: str | None) -> None:
    call = part.state
    if part.tool != "skill" or not call or not isinstance(call.input, dict):
        return
    if call.time.start and not _is_replayed(call.time.start, session_created_ms):
        key = f"opencode:{key}"
        ledger.start_skill(key, call.input.get("name"), prompt, _seconds(call.time.start))
        if call.status in ("completed", "error"):
            ledger.finish_skill(key, text_of(call.error) if call.status == "error" else None, _seconds(call.time.end))


def _seconds(milliseconds: float | None) -> float | None:
    return milliseconds / 1000 if milliseconds else None
