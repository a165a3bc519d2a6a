"""Making a line that is too long to hold small enough to parse. What makes it long is a few huge strings."""

import zlib

MAX_STRING_BYTES = 64 * 1024


class Abridger:
    """Takes a line of JSON piece by piece, and replaces each huge string with its length and checksum."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._line = bytearray()
        self._open_escape = b""
        self._string_start: int | None = None
        self._length = 0
        self._checksum = 0

    @property
    def line(self) -> bytes | None:
        """None if it is over the limit even so."""
        return bytes(self._line) if len(self._line) <= self._limit else None

    def feed(self, piece: bytes) -> None:
        if len(self._line) > self._limit + MAX_STRING_BYTES:
            return
        # With these two escapes respelled, every quote that is left opens or closes a string.
        piece = (self._open_escape + piece).replace(b"\\\\", b"\\u005c")
        self._open_escape = b"\\" if piece.endswith(b"\\") else b""
        first, *others = piece.removesuffix(b"\\").replace(b'\\"', b"\\u0022").split(b'"')
        self._add(first)
        for part in others:
            self._pass_quote()
            self._add(part)

    def _add(self, part: bytes) -> None:
        if self._string_start is not None:
            self._length += len(part)
            self._checksum = zlib.crc32(part, self._checksum)
            if self._length > MAX_STRING_BYTES:
                return
        self._line += part

    def _pass_quote(self) -> None:
        if self._string_start is None:
            self._string_start, self._length, self._checksum = len(self._line) + 1, 0, 0
        else:
            if self._length > MAX_STRING_BYTES:
                self._line[self._string_start :] = b"[%d bytes omitted, %08x]" % (self._length, self._checksum)
            self._string_start = None
        self._line += b'"'
