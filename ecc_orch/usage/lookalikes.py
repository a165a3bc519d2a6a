"""Finding the Claude Code transcripts that begin with the same message, for forks that do not name their parent."""

import os
from contextlib import suppress
from itertools import islice
from pathlib import Path

import msgspec
from msgspec import Struct

from ecc_orch.transcripts import bookmarks
from ecc_orch.transcripts.jsonl import MAX_LINE_BYTES

MAX_OPENING_LINES = 100


class _Message(Struct):
    id: str | None = None


class _Line(Struct):
    uuid: str | None = None
    timestamp: str | None = None
    message: _Message | None = None


class _Opening(Struct, frozen=True, array_like=True, gc=False):
    inode: int
    size: int
    message: str | None  # the id of the first
    age: tuple[str, int, int]  # its first timestamp, then when it was written and its size, as first seen


def older_lookalikes(transcript: Path) -> list[Path]:
    openings = _openings(transcript.parent)
    own = openings.get(os.fsencode(transcript.name))
    if not (own and own.message):
        return []
    alike = sorted((each.age, os.fsdecode(name)) for name, each in openings.items() if each.message == own.message)
    return [transcript.with_name(name) for _, name in alike[: alike.index((own.age, transcript.name))]]


def _openings(folder: Path) -> dict[bytes, _Opening]:
    """Remembered, which saves opening every file, and keeps the order of age the same while they grow."""
    key = f"claude-openings-1:{folder.absolute()}"
    known = bookmarks.recall(key, dict[bytes, _Opening]) or {}
    found = {}
    with suppress(OSError), os.scandir(os.fsencode(folder)) as entries:
        for entry in entries:
            try:
                if entry.name.endswith(b".jsonl") and entry.is_file():
                    found[entry.name] = _opening(entry, known.get(entry.name))
            except OSError:
                continue
    if found != known:
        bookmarks.keep(key, found)
    return found


def _opening(entry: os.DirEntry[bytes], known: _Opening | None) -> _Opening:
    if known and known.inode == entry.inode() and (known.message or known.size == entry.stat().st_size):
        return known
    status = entry.stat()
    message = started = None
    with open(entry, "rb") as file:
        for text in islice(iter(lambda: file.readline(MAX_LINE_BYTES), b""), MAX_OPENING_LINES):
            with suppress(ValueError, msgspec.DecodeError, RecursionError):
                line = msgspec.json.decode(text, type=_Line)
                started = started or line.timestamp
                if message := (line.message and line.message.id) or line.uuid:
                    break
    return _Opening(entry.inode(), status.st_size, message, (started or "", status.st_mtime_ns, status.st_size))
