"""Turning a stream of JSON lines into typed records, in bounded memory."""

import json
import re
from collections.abc import Iterator
from typing import BinaryIO, Generic, TypeVar

import msgspec

from ecc_orch.transcripts.long_lines import Abridger

MAX_LINE_BYTES = 4 * 1024 * 1024
BATCH_BYTES = 4 * 1024 * 1024
BATCH_RECORDS = 10_000
PIECE_BYTES = 256 * 1024

Record = TypeVar("Record")

_BOM = b"\xef\xbb\xbf"
_GAP = re.compile(r"[\s\ufeff]*")
_decode_first = json.JSONDecoder().raw_decode
_REJECTED = (msgspec.DecodeError, ValueError, RecursionError)


class Faults(msgspec.Struct):
    errors: int = 0
    oversized: int = 0  # these are among the errors


class Scan(Generic[Record]):
    """One pass from the file's position to its end. The counts are complete once `batches` is exhausted."""

    def __init__(
        self, file: BinaryIO, decoder: msgspec.json.Decoder[Record], longest_line: int = MAX_LINE_BYTES
    ) -> None:
        self._file = file
        self._longest_line = longest_line
        self._decode = decoder.decode
        self.consumed = 0  # bytes that the next pass need not read
        self.faults = Faults()
        self.tail_faults = Faults()  # of a last line that is unfinished, so not consumed, but beyond hope
        self.unfinished = False  # the last line has no newline, and is no record as it stands
        self.misshapen = False  # some object was sound JSON, but had a field of another type

    def batches(self) -> Iterator[list[Record]]:
        readline, decode = self._file.readline, self._decode
        batch: list[Record] = []
        size = 0
        while line := readline(self._longest_line):
            try:
                batch.append(decode(line))
                size += len(line)
            except _REJECTED:
                length = self._take_odd_line(line, batch)
                if not length:
                    break
                size += length
            if batch and (size >= BATCH_BYTES or len(batch) >= BATCH_RECORDS):
                self.consumed += size
                yield batch
                batch, size = [], 0
        self.consumed += size
        if batch:
            yield batch

    def _take_odd_line(self, start: bytes, batch: list[Record]) -> int:
        """Return the line's length, or 0 to leave a half-written line for later."""
        line, length, ended = self._whole_line(start)
        records, errors = ([], 1) if line is None else self._parse_slowly(line)
        if not ended and (errors or not records):
            self.unfinished = bool(errors)
            if line is None or not line.removeprefix(_BOM).lstrip().startswith(b"{"):
                self.tail_faults = Faults(errors, int(line is None))
            return 0
        batch += records
        self.faults.errors += errors
        self.faults.oversized += line is None
        return length

    def _whole_line(self, start: bytes) -> tuple[bytes | None, int, bool]:
        """The line (None if too long to use), its length in the file, and whether it has its newline."""
        length, ended = len(start), start.endswith(b"\n")
        if length < PIECE_BYTES:  # the slow parse needs many times a line's size
            return start, length, ended
        abridger = Abridger(self._longest_line)
        for offset in range(0, length, PIECE_BYTES):
            abridger.feed(start[offset : offset + PIECE_BYTES])
        while not ended and (piece := self._file.readline(PIECE_BYTES)):
            abridger.feed(piece)
            length, ended = length + len(piece), piece.endswith(b"\n")
        return abridger.line, length, ended

    def _parse_slowly(self, line: bytes) -> tuple[list[Record], int]:
        """Accept what msgspec does not: a byte-order mark, several records, broken UTF-8, half a surrogate pair."""
        text = line.decode(errors="replace")
        records: list[Record] = []
        position = 0
        while (gap := _GAP.match(text, position)) and gap.end() < len(text):
            try:
                value, position = _decode_first(text, gap.end())
                mended = json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")
                records.append(self._decode(mended))
            except _REJECTED as error:
                self.misshapen |= isinstance(error, msgspec.ValidationError) and text[gap.end()] == "{"
                return records, 1
        return records, 0
