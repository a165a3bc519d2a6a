"""Runs of characters that are too varied to be language."""

import math
import re
import string
from collections import Counter
from collections.abc import Iterator

_BITS = 4.5
_FEWEST = math.ceil(2**_BITS)  # no run with fewer different characters gets there
_SHORTEST_SECRET = 20  # within a path; anything less is the likes of a temporary folder's name

# Searching a translated copy for a literal is several times as fast as searching for a class of characters.
_ALPHABET = (string.ascii_letters + string.digits + "/+_=-").encode()
_MARKS = bytes(ord("x" if byte in _ALPHABET else " ") for byte in range(256))
_RUN = re.compile(b"x" * _FEWEST + b"x*")

_NAME = re.compile(rb"[A-Z]+(?:_[A-Z0-9]+)+=(?=[^=])")
_IDS = re.compile(
    rb"(?<![A-Za-z0-9])(?:(?:srvtoolu|toolu|call|msg|req|ses|prt)_[A-Za-z0-9]{20,28}"
    rb"|[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}|[0-9a-f]{7,})(?![A-Za-z0-9])"
)
_SEGMENT = re.compile(rb"[A-Za-z0-9+]+")
_PIECE = re.compile(rb"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+|\+")


def find(view: bytes) -> Iterator[tuple[int, int]]:
    for found in _RUN.finditer(view.translate(_MARKS)):
        start, end = found.span()
        if is_random(view[start:end]):
            name = _NAME.match(view, start, end)
            yield name.end() if name else start, end


def is_random(run: bytes) -> bool:
    """A long path or name can be as varied as a key, so what counts is what is left without its words and ids."""
    if not _is_varied(run):
        return False
    rest = b"".join(segment for segment in _SEGMENT.findall(_IDS.sub(b"", run)) if not _is_words(segment))
    if len(rest) > len(run) * 2 / 3:
        return True
    return len(rest) >= _SHORTEST_SECRET and (rest not in (rest.lower(), rest.upper()) or _is_varied(rest))


def _is_varied(run: bytes) -> bool:
    if len(set(run)) < _FEWEST:
        return False
    return -sum(count * math.log2(count / len(run)) for count in Counter(run).values()) / len(run) > _BITS


def _is_words(segment: bytes) -> bool:
    """Random text changes between upper case, lower case and digits about every second character, and lacks vowels."""
    if len(segment) > 100:
        return False
    pieces = _PIECE.findall(segment)
    if len(segment) <= 12:
        return len(pieces) == 1 or len(segment) >= 3 * len(pieces)
    vowels = len(segment) - len(segment.translate(None, b"aeiouAEIOU"))
    return len(segment) >= 3.5 * len(pieces) and max(map(len, pieces)) <= 24 and vowels >= len(segment) / 4
