"""Redacting the strings of JSON in place, so that every other byte stays as the agent wrote it."""

import json
import re
from collections.abc import Sequence
from typing import NamedTuple

from ecc_orch.redaction import names
from ecc_orch.redaction.fields import Kind, is_needed, kind_of
from ecc_orch.redaction.text import REDACTED, changes
from ecc_state.errors import EccError

# Objects come as tuples of pairs, since a dict would hide the first of two equal keys. Numbers are not looked at.
_decode = json.JSONDecoder(object_pairs_hook=tuple, parse_int=len, parse_float=len).decode
_LITERAL = re.compile(r'"[^"\\]*+(?:\\.[^"\\]*+)*+"')
_OPENS = re.compile(r'\s*(?:\{\s*"|\[\s*["{\[])')
_PLAIN_KEY = re.compile(r"[A-Za-z_]{0,20}")
_SURROGATE = re.compile("[\ud800-\udfff]")
_COMMA = re.compile(r"\s*,")


class _Thought(NamedTuple):
    """A signed block of reasoning, as indexes of a document's strings."""

    type: int
    text: int
    signature: int


class _Document:
    """The strings of one JSON text, keys included, in the order in which they are written."""

    def __init__(self, source: str, wanted: set[str]) -> None:
        """Adds what is to be scanned to `wanted`. Raises ValueError if `source` is not JSON."""
        self._source, self._wanted = source, wanted
        self._strings: list[str | None] = []  # None for one that is not to be scanned
        self._nested: dict[int, _Document] = {}
        self._secrets: list[int] = []
        self._thoughts: list[_Thought] = []
        try:
            self._walk(_decode(source), "", {})
        except RecursionError:  # no agent's own fields lie this deep, so scan it all
            self._nested, self._secrets, self._thoughts = {}, [], []
            self._strings = [json.loads(literal) for literal in _LITERAL.findall(source)]
        wanted.update(filter(None, self._strings))

    def _walk(self, value: object, key: str, siblings: dict[str, object]) -> None:
        if isinstance(value, str):
            self._add(value, key, siblings)
        elif isinstance(value, tuple):
            self._walk_object(value)
        elif isinstance(value, list):
            for item in value:
                self._walk(item, key, siblings)

    def _walk_object(self, pairs: tuple[tuple[str, object], ...]) -> None:
        fields, strings, places = dict(pairs), self._strings, {}
        for key, value in pairs:
            strings.append(None if _PLAIN_KEY.fullmatch(key) else key)
            if key == "value" and isinstance(name := fields.get("name"), str) and names.is_telling(name):
                key = name  # as containers list their variables
            if isinstance(value, str):
                places[key] = len(strings)
                self._add(value, key, fields)
            elif isinstance(value, tuple | list):
                self._walk(value, key, fields)
        if fields.get("type") in ("thinking", "reasoning"):
            self._note_thought(pairs, places)

    def _note_thought(self, pairs: tuple[tuple[str, object], ...], places: dict[str, int]) -> None:
        text = places.get("thinking", places.get("text"))
        signature = _signature_among(pairs)
        if text is not None and signature is not None:
            self._thoughts.append(_Thought(places["type"], text, len(self._strings) - _count(pairs) + signature))

    def _add(self, value: str, key: str, siblings: dict[str, object]) -> None:
        kind, index = kind_of(key), len(self._strings)
        scanned = None
        if kind is Kind.TELLING and names.is_secret(key, value):
            self._secrets.append(index)
        elif not is_needed(kind, value, siblings):
            if nested := _parsed(value, self._wanted):
                self._nested[index] = nested
            else:
                scanned = value
        self._strings.append(scanned)

    def redacted(self, changed: dict[str, str]) -> str | None:
        """None if it holds no secret."""
        new: dict[int, str] = dict.fromkeys(self._secrets, REDACTED)
        if any(map(changed.__contains__, self._strings)):
            new |= {index: changed[old] for index, old in enumerate(self._strings) if old in changed}
        new |= {index: text for index, nested in self._nested.items() if (text := nested.redacted(changed))}
        return self._rewritten(new) if new else None

    def _rewritten(self, new: dict[int, str]) -> str:
        source = self._source
        spans = [found.span() for found in _LITERAL.finditer(source)]
        edits = []
        for thought in self._thoughts:
            if thought.text in new:  # the API refuses changed reasoning under its old signature, but takes plain text
                new[thought.type] = new[thought.text - 1] = "text"
                new.pop(thought.signature, None)
                edits.append((*_with_comma(source, spans[thought.signature - 1][0], spans[thought.signature][1]), ""))
        edits += [(*spans[index], _literal(text)) for index, text in new.items()]
        parts, done = [], 0
        for start, end, text in sorted(edits):
            parts += [source[done:start], text]
            done = end
        return "".join([*parts, source[done:]])


def redact_texts(texts: Sequence[str], values: Sequence[str] = (), *, with_rule_set: bool = True) -> list[str]:
    wanted: set[str] = set()
    documents = [_parsed(text, wanted) for text in texts]
    wanted.update(text for text, document in zip(texts, documents, strict=True) if not document)
    changed = changes(wanted, values, with_rule_set=with_rule_set)
    return [
        (document.redacted(changed) or text) if document else changed.get(text, text)
        for text, document in zip(texts, documents, strict=True)
    ]


def redact_records(records: Sequence[bytes], values: Sequence[str]) -> list[bytes]:
    wanted: set[str] = set()
    try:
        documents = [_Document(record.decode(errors="surrogateescape"), wanted) for record in records]
    except ValueError as error:
        raise EccError(f"cannot redact secrets: a record is not JSON: {error}") from None
    changed = changes(wanted, values)
    return [
        text.encode(errors="surrogateescape") if (text := document.redacted(changed)) else record
        for record, document in zip(records, documents, strict=True)
    ]


def _parsed(text: str, wanted: set[str]) -> _Document | None:
    try:
        return _Document(text, wanted) if _OPENS.match(text) else None
    except ValueError:
        return None


def _count(value: object) -> int:
    """The strings in a parsed value."""
    return sum(map(_count, value)) if isinstance(value, tuple | list) else isinstance(value, str)


def _signature_among(pairs: tuple[tuple[str, object], ...]) -> int | None:
    """How many strings come before it. Claude Code keeps it in the block, and OpenCode in the block's metadata."""
    before = 0
    for key, value in pairs:
        if key == "signature" and isinstance(value, str):
            return before + 1
        if isinstance(value, tuple) and (within := _signature_among(value)) is not None:
            return before + 1 + within
        before += 1 + _count(value)
    return None


def _with_comma(source: str, start: int, end: int) -> tuple[int, int]:
    """The span of an object's member, and of the comma that has to go with it."""
    if after := _COMMA.match(source, end):
        return start, after.end()
    before = source[:start].rstrip()
    return (len(before) - 1 if before.endswith(",") else start), end


def _literal(text: str) -> str:
    return _SURROGATE.sub(lambda half: f"\\u{ord(half[0]):04x}", json.dumps(text, ensure_ascii=False))
