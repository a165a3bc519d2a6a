"""The one transcript reader: folds only the bytes that are new onto the digest it had."""

import copy
import os
import stat
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO, Generic

import msgspec

from ecc_orch.transcripts import bookmarks
from ecc_orch.transcripts.bookmarks import Bookmark, Stamp, State
from ecc_orch.transcripts.digest import Digest
from ecc_orch.transcripts.jsonl import MAX_LINE_BYTES, Record, Scan

EDGE_BYTES = 4096
BUFFER_BYTES = 256 * 1024
MAX_REMEMBERED = 512


class StateReader(Generic[Record, State]):
    """Reads one agent's format. Change `name` whenever `fold` changes, so that stored digests are made afresh."""

    def __init__(
        self,
        name: str,
        record: type[Record],
        fold: Callable[[State, list[Record]], None],
        state: type[State],
        longest_line: int = MAX_LINE_BYTES,
    ) -> None:
        self._name = name
        self._longest_line = longest_line
        self._decoder = msgspec.json.Decoder(record)
        self._fold = fold
        self._state = state
        self._remembered: dict[Path, Bookmark[State]] = {}

    def read(self, path: Path) -> State:
        """The digest of the file as it is now; callers must not change it. Raises OSError."""
        status = path.stat()
        stamp = Stamp.of(status)
        bookmark = self._remembered.get(path)
        if not (bookmark and bookmark.stamp == stamp):
            bookmark = bookmarks.load(self._key(path), self._state) or bookmark  # another process may have got further
        if bookmark and bookmark.stamp == stamp:
            self._remember(path, bookmark)
            return bookmark.digest
        with open(path, "rb", buffering=BUFFER_BYTES) as file:
            if not stat.S_ISREG(status.st_mode):
                digest = self._state()
                self._scan(file, digest)
                return digest
            bookmark = self._catch_up(file, bookmark)
        self._remember(path, bookmark)
        bookmarks.save(self._key(path), bookmark)
        return bookmark.digest

    def forget_unless(self, path: Path, is_sound: Callable[[State], bool]) -> None:
        """For a digest that refers to something which may have gone."""
        bookmark = bookmarks.load(self._key(path), self._state)
        if bookmark and not is_sound(bookmark.digest):
            self._remembered.pop(path, None)
            bookmarks.drop(self._key(path))

    def unread_bytes(self, path: Path) -> int:
        """About how much `read` has to parse. Raises OSError."""
        bookmark = self._remembered.get(path) or bookmarks.load(self._key(path), self._state)
        return max(0, path.stat().st_size - (bookmark.stamp.size if bookmark else 0))

    def _key(self, path: Path) -> str:
        return f"{self._name}:{path.absolute()}"

    def _remember(self, path: Path, bookmark: Bookmark[State]) -> None:
        if len(self._remembered) >= MAX_REMEMBERED and path not in self._remembered:
            self._remembered.clear()
        self._remembered[path] = bookmark

    def _catch_up(self, file: BinaryIO, bookmark: Bookmark[State] | None) -> Bookmark[State]:
        stamp = Stamp.of(os.fstat(file.fileno()))
        offset, digest = 0, self._state()
        if bookmark and _only_grew(file, stamp, bookmark):
            offset, digest = bookmark.offset, copy.deepcopy(bookmark.digest)
            digest.parse_errors -= bookmark.tail_faults.errors  # that line is about to be read again
            digest.oversized_lines -= bookmark.tail_faults.oversized
        file.seek(offset)
        scan = self._scan(file, digest)
        offset += scan.consumed
        return Bookmark(stamp, offset, _edges(file, offset), scan.tail_faults, digest)

    def _scan(self, file: BinaryIO, digest: State) -> Scan[Record]:
        scan = Scan(file, self._decoder, self._longest_line)
        for records in scan.batches():
            digest.events += len(records)
            self._fold(digest, records)
        digest.parse_errors += scan.faults.errors + scan.tail_faults.errors
        digest.oversized_lines += scan.faults.oversized + scan.tail_faults.oversized
        return scan


class Reader(StateReader[Record, Digest]):
    """Folds into the `Digest` that activity and loop health are judged from."""

    def __init__(self, name: str, record: type[Record], fold: Callable[[Digest, list[Record]], None]) -> None:
        super().__init__(name, record, fold, Digest)


def _only_grew(file: BinaryIO, stamp: Stamp, bookmark: Bookmark[Any]) -> bool:
    before = bookmark.stamp
    return stamp.inode == before.inode and stamp.size > before.size and _edges(file, bookmark.offset) == bookmark.edges


def _edges(file: BinaryIO, offset: int) -> int:
    length = min(offset, EDGE_BYTES)
    return zlib.crc32(os.pread(file.fileno(), length, 0) + os.pread(file.fileno(), length, offset - length))
