"""As much of a diff as a dashboard shows."""

import shlex
from typing import NamedTuple

from ecc_orch.views.changes import diff
from ecc_state.records import Worker
from ecc_state.store import Row

_MOST_LINES = 5000
_MOST_CHARACTERS = 500_000


class Excerpt(NamedTuple):
    lines: list[str]
    note: str | None  # if it is cut


def of_worker(worker: Worker) -> Excerpt:
    # Four bytes to a character at most, so that what is too long is still too long.
    patch = diff(worker, "--no-color", "--stat", "--patch")[: _MOST_CHARACTERS * 4 + 4].decode(errors="replace")
    return _cut(patch, f"ecc diff {shlex.quote(worker.id)}")


def of_gate(document: Row) -> Excerpt:
    return _cut(document.get("diff", ""), f"ecc gate show {shlex.quote(document['id'])}")


def _cut(patch: str, command: str) -> Excerpt:
    lines = patch[:_MOST_CHARACTERS].removesuffix("\n").split("\n") if patch else []
    if len(lines) <= _MOST_LINES and len(patch) <= _MOST_CHARACTERS:
        return Excerpt(lines, None)
    limit = f"{_MOST_LINES:,} lines" if len(lines) > _MOST_LINES else f"{_MOST_CHARACTERS:,} characters"
    return Excerpt(lines[:_MOST_LINES], f"This diff is cut after {limit}; `{command}` prints all of it.")
