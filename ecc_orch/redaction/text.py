"""Running every layer over plain texts."""

import json
import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from itertools import accumulate

from ecc_orch.redaction import entropy, names, rule_set, shapes
from ecc_orch.system.environment import SHORTEST

REDACTED = "REDACTED"

_GAP = b"\n\n"
_BLANKED = (
    re.compile(rb"\x1b\[[0-9;]*[mK]"),
    re.compile(rb"data:[\w.+-]+/[\w.+-]+(?:;[\w-]+=[\w-]+)*;base64,[A-Za-z0-9+/]*=*"),
)


def changes(texts: Iterable[str], values: Iterable[str], *, with_rule_set: bool = True) -> dict[str, str]:
    """What each text that holds a secret becomes."""
    listed = list(texts)
    views = [_view(text) for text in listed]
    starts = list(accumulate((len(view) + len(_GAP) for view in views), initial=0))
    # All at once only to pick the suspects, so that no match runs from one text into the next.
    suspects: set[int] = set()
    for start, end in _find(_GAP.join(views), with_rule_set):
        suspects.update(range(bisect_right(starts, start) - 1, bisect_right(starts, end - 1)))
    spans = {listed[index]: list(_find(views[index], with_rule_set)) for index in suspects}
    for value in _known(values):
        for text in [text for text in listed if value in text]:
            spans.setdefault(text, []).extend(found.span() for found in re.finditer(re.escape(value), text))
    return {text: _replace(text, found) for text, found in spans.items() if found}


def holds_a_key(text: str, values: Iterable[str]) -> bool:
    """A known value, or what is shaped like a key. It makes no guess from entropy or from a name."""
    view = _view(text)
    forms = {form for value in _known(values) for form in (value, json.dumps(value)[1:-1])}
    return (
        any(form in text for form in forms) or any(shapes.find_keys(view)) or any(rule_set.find(view, keys_only=True))
    )


def _known(values: Iterable[str]) -> set[str]:
    return names.in_environment() | {value for value in values if len(value) >= SHORTEST}


def _view(text: str) -> bytes:
    """One ASCII byte for each character, so that offsets carry over."""
    view = text.encode("ascii", "replace").replace(b"\0", b" ")
    if b"\\" in view:  # in quoted source code, the `n` of `\n` would join the word after it
        view = view.replace(b"\\n", b" \r").replace(b"\\r", b" \r").replace(b"\\t", b" \t")
    if b"\x1b" in view or b";base64," in view:
        for pattern in _BLANKED:
            view = pattern.sub(lambda found: b" " * (found.end() - found.start()), view)
    return view


def _find(view: bytes, with_rule_set: bool) -> Iterator[tuple[int, int]]:
    if with_rule_set:
        yield from rule_set.find(view)
    for layer in (shapes.find, names.find, entropy.find):
        yield from layer(view)


def _replace(text: str, spans: list[tuple[int, int]]) -> str:
    parts: list[str] = []
    done = 0
    for start, end in sorted(spans):
        if start > done or not parts:
            parts += [text[done:start], REDACTED]
        done = max(done, end)
    return "".join([*parts, text[done:]])
