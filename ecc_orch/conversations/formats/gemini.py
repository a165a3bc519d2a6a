"""Gemini CLI's conversations."""

import hashlib
import itertools
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from msgspec import Struct, field
from msgspec.structs import replace

from ecc_orch.agents import homes
from ecc_orch.conversations.formats import stored
from ecc_orch.conversations.formats.base import Format, Outline
from ecc_orch.conversations.formats.outlining import Draft, NotObject, text_in, with_subagents
from ecc_orch.conversations.formats.stored import Record
from ecc_orch.transcripts.reader import StateReader
from ecc_state.clock import now_iso

_MARKER = ".project_root"
_EDITS = ("write_file", "replace")
_NOT_A_PROMPT = re.compile(r"<(session_context|hook_context|state_snapshot)>|System: |/[\w:-]+(\s|$)")
_DESCRIPTION = ("startTime", "lastUpdated", "summary", "messages")  # not `directories`, which widen its workspace


class _Outline(Draft):
    prompt_ids: set[str] = field(default_factory=set)  # a message is written again each time that it changes


class _Arguments(Struct, gc=False):
    file_path: Any = None


class _Call(Struct, gc=False):
    name: Any = None
    status: Any = None
    timestamp: Any = None
    args: _Arguments | NotObject = None


class _Present(Struct, gc=False):
    """An object of which nothing is needed."""


class _Part(Struct, gc=False):
    text: Any = None
    functionResponse: _Present | None = None


class _Record(Struct, gc=False):
    id: Any = None
    type: Any = None
    timestamp: Any = None
    startTime: Any = None
    content: list[_Part | str] | _Part | str | None = None
    displayContent: Any = None  # what was typed, before the files that it names were added
    toolCalls: list[_Call] | None = None
    rewind_to: Any = field(default=None, name="$rewindTo")


class Gemini(Format):
    program = "gemini"
    resume_arguments = ("--resume",)

    def outline(self, transcript: Path, conversation_id: str) -> Outline:
        subagents = (transcript.parent / conversation_id).glob("*.jsonl")
        outline = with_subagents(_reader.read(transcript), subagents, _reader.read)
        # Its tools take relative paths too, and only the project's marker says where they begin.
        folder = _owner(transcript.parent.parent) or ""
        files = (os.path.normpath(os.path.join(folder, path)) for path in outline.files)
        return replace(outline, files=list(dict.fromkeys(files)))

    def _takes(self, conversation_id: str) -> bool:
        return conversation_id != "latest" and not conversation_id.isdigit()

    def _restore(self, conversation_id: str, content: Path, folder: Path, env: Mapping[str, str]) -> Path:
        records = _records(content, conversation_id)
        header = next(records, {})
        if header.get("sessionId") != conversation_id:
            raise stored.not_its_transcript()
        home, ending = Path(homes.gemini(env)), f"{conversation_id[:8]}.jsonl"
        named_alike = home.glob(f"tmp/*/chats/session-*-{conversation_id[:8]}.json*")
        copies = [path for path in named_alike if _id_in(path) == conversation_id]
        chats, now = _project(home, folder) / "chats", datetime.now(UTC)
        new = (chats / f"session-{now:%Y-%m-%dT%H-%M}-{f'{n}-' if n else ''}{ending}" for n in itertools.count())
        kept = (path for path in copies if path.parent == chats and path.suffix == ".jsonl")
        path = next(kept, None) or next(path for path in new if not os.path.lexists(path))
        return stored.install(path, _harmless(header, records, folder), copies)


def _records(content: Path, conversation_id: str) -> Iterator[Record]:
    """The older form is one object, of which Entire may have kept only the messages."""
    whole = stored.document(content)
    if not whole:
        yield from stored.records(content)
        return
    yield {"sessionId": conversation_id} | whole[0]
    yield from ({"id": f"message-{number}"} | message for number, message in enumerate(whole[1]))


def _id_in(chat: Path) -> object:
    with suppress(OSError):
        whole = stored.document(chat) if chat.suffix == ".json" else None
        return (whole[0] if whole else next(stored.records(chat), {})).get("sessionId")
    return None


def _owner(project: Path) -> str | None:
    with suppress(OSError):
        return os.fsdecode((project / _MARKER).read_bytes()).strip()
    return None


def _project(home: Path, folder: Path) -> Path:
    """Claimed by its marker, from which Gemini fills in `projects.json`. So that file, and its lock, are left alone."""
    registered: Record = {}
    with suppress(OSError, ValueError):
        registered = stored.object_in(
            stored.object_in(json.loads((home / "projects.json").read_bytes())).get("projects")
        )
    marked = [marker.parent for marker in sorted(home.glob(f"*/*/{_MARKER}"))]
    slug = re.sub(r"[^a-z0-9]+", "-", folder.name.lower()).strip("-") or "project"
    fresh = (f"{slug}-{n}" if n else slug for n in itertools.count())
    names = itertools.chain(
        filter(None, [registered.get(str(folder))]),
        (project.name for project in marked if _owner(project) == str(folder)),
        (name for name in fresh if name not in registered.values()),
    )
    while True:
        name = str(next(names))
        project = home / "tmp" / name
        if {_owner(project), _owner(home / "history" / name)} <= {None, str(folder)}:
            stored.make_private(project)
            with suppress(FileExistsError), open(project / _MARKER, "xb") as marker:
                marker.write(os.fsencode(folder))
            if _owner(project) == str(folder).strip():
                return project


def _harmless(header: Record, records: Iterable[Record], folder: Path) -> Iterator[Record]:
    ours = {"sessionId": header["sessionId"], "projectHash": hashlib.sha256(os.fsencode(folder)).hexdigest()}
    yield ours | {"startTime": now_iso()} | stored.only(header, _DESCRIPTION) | {"kind": "main"}
    for record in records:
        # In the order in which Gemini tells them apart. Whatever is left would be merged into the header.
        if isinstance(record.get("$rewindTo"), str):
            yield stored.only(record, ["$rewindTo"])
        elif "$patch" in record:
            yield stored.only(record, ["$patch"])
        elif isinstance(record.get("id"), str):
            yield stored.without(record, ("$set", "sessionId"))
        else:
            yield {"$set": stored.only(stored.object_in(record.get("$set", record)), _DESCRIPTION)}
    # Gemini deletes conversations that are over a month old.
    yield {"$set": {"lastUpdated": now_iso()}}


def _fold(outline: _Outline, records: list[_Record]) -> None:
    for record in records:
        outline.add_time(record.timestamp or record.startTime)
        if record.type == "user":
            _user(outline, record)
        elif record.type == "gemini":
            calls = record.toolCalls or []
            outline.mid_turn = any(call.status != "cancelled" for call in calls)
            for call in calls:
                outline.add_time(call.timestamp)
                if call.name in _EDITS and call.status == "success" and type(call.args) is _Arguments:
                    outline.add_file(call.args.file_path)
        elif record.rewind_to or record.type == "error" or text_in(record.content) == "Request cancelled.":
            outline.mid_turn = False  # it takes back a prompt that its model did not answer


def _user(outline: _Outline, record: _Record) -> None:
    parts = record.content if isinstance(record.content, list) else [record.content]
    if str(record.id) in outline.prompt_ids or any(getattr(part, "functionResponse", None) for part in parts):
        return
    text = text_in(record.content)
    if text and not _NOT_A_PROMPT.match(text):
        outline.prompt_ids.add(str(record.id))
        outline.add_prompt(text_in(record.displayContent) or text)


_reader = StateReader("gemini-outline-1", _Record, _fold, _Outline)
FORMAT = Gemini()
