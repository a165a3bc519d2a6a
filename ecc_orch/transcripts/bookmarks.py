"""Remembering how far each transcript was read. Any of it may be lost at the cost of one re-read."""

import hashlib
import os
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar, Generic, Protocol, TypeVar

import msgspec

from ecc_orch.transcripts.jsonl import Faults
from ecc_state import __version__
from ecc_state.files import write_atomically
from ecc_state.home import private_dir

MAX_BOOKMARKS = 2000


class Counting(Protocol):
    """What a transcript is folded into: a msgspec struct with defaults, and at least these fields."""

    __struct_fields__: ClassVar[tuple[str, ...]]
    events: int
    parse_errors: int
    oversized_lines: int


State = TypeVar("State", bound=Counting)
Value = TypeVar("Value")


class Stamp(msgspec.Struct, frozen=True):
    """Changes whenever the file does."""

    inode: int
    size: int
    modified_ns: int
    changed_ns: int

    @classmethod
    def of(cls, status: os.stat_result) -> "Stamp":
        return cls(status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


class Bookmark(msgspec.Struct, Generic[State], frozen=True):
    stamp: Stamp
    offset: int
    edges: int  # checksum of the first and last bytes before the offset
    tail_faults: Faults  # counted in the digest, but past the offset
    digest: State


def load(key: str, state: type[State]) -> Bookmark[State] | None:
    return recall(key, Bookmark[state], str(state.__struct_fields__))  # type: ignore[valid-type]


def save(key: str, bookmark: Bookmark[Any]) -> None:
    keep(key, bookmark, str(bookmark.digest.__struct_fields__))


def recall(key: str, kind: type[Value], layout: str = "") -> Value | None:
    """What was kept under this key, if it was kept with the same `layout`."""
    with suppress(OSError, msgspec.DecodeError):
        stored = memoryview(_file(key).read_bytes())
        if stored[:4] == _seal(stored[4:], layout):
            return msgspec.msgpack.decode(stored[4:], type=kind)
    return None


def keep(key: str, value: object, layout: str = "") -> None:
    body = msgspec.msgpack.encode(value)
    with suppress(OSError):
        file = _file(key)
        if not file.exists():
            _make_room(file.parent)
        write_atomically(file, _seal(body, layout) + body)


def drop(key: str) -> None:
    _file(key).unlink(missing_ok=True)


def _file(key: str) -> Path:
    return private_dir("transcripts") / hashlib.sha256(os.fsencode(key)).hexdigest()[:32]


def _seal(body: bytes | memoryview, layout: str) -> bytes:
    """Fails for a damaged file, and for one from another version, whose digest may lack something."""
    return zlib.crc32(body, zlib.crc32(f"{__version__} {layout}".encode())).to_bytes(4)


def _make_room(folder: Path) -> None:
    names = os.listdir(folder)
    if len(names) >= MAX_BOOKMARKS:
        oldest_first = sorted((folder / name for name in names), key=os.path.getmtime)
        for file in oldest_first[: len(names) - MAX_BOOKMARKS * 3 // 4]:
            file.unlink(missing_ok=True)
