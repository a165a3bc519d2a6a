"""Printing: results on stdout, progress and errors on stderr, colour only on a terminal."""

import json
import os
import sys
import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, TextIO

import typer

from ecc_state.errors import EccError
from ecc_state.files import write_atomically
from ecc_state.home import ecc_home, ecc_store_path
from ecc_state.text import one_line

NEEDS_OPERATOR = 2

JsonFlag = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]


def as_json(document: object) -> str:
    return json.dumps(document, indent=2, ensure_ascii=False)


def print_json(document: object) -> None:
    print(as_json(document))


def print_lines(lines: Iterable[str]) -> None:
    """Each item becomes exactly one line, whatever text it holds."""
    print("\n".join(map(one_line, lines)))


def write_report(path: Path, text: str) -> None:
    """Save what `--write` asks for."""
    if path.exists() and not path.is_file():
        path.write_text(text)  # such as /dev/stdout, which must not be replaced
        return
    path = path.resolve()
    if (
        path == ecc_store_path().resolve()
        or (path.parent == ecc_home().resolve() and path.name.startswith("state.db"))
        or _is_a_database(path)
    ):
        raise EccError(f"will not write the report over {path}: that belongs to a store", "give --write another path")
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, text.encode(errors="backslashreplace"), mode=0o666)


def _is_a_database(path: Path) -> bool:
    if not path.exists():
        return False
    with path.open("rb") as file:
        return file.read(16) == b"SQLite format 3\0"


def note(text: str) -> None:
    print(one_line(text), file=sys.stderr)


def paint(text: str, colour: str | None, stream: TextIO | None = None) -> str:
    wanted = colour and (stream or sys.stdout).isatty() and not os.environ.get("NO_COLOR")
    return typer.style(text, fg=colour) if wanted else text


def print_error(error: EccError) -> None:
    print(paint("error:", "red", sys.stderr), one_line(error.message), file=sys.stderr)
    if error.hint:
        print(paint("hint:", "cyan", sys.stderr), one_line(error.hint), file=sys.stderr)


def table(rows: Sequence[Sequence[str]]) -> list[str]:
    """Rows as lines with aligned columns."""
    cells = [[one_line(cell) for cell in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]
    return [
        "  ".join(cell + " " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True)).rstrip()
        for row in cells
    ]


def _width(text: str) -> int:
    return len(text) + sum(unicodedata.east_asian_width(char) in "WF" for char in text)


def can_ask() -> bool:
    return sys.stdin.isatty() and sys.stderr.isatty()


def require_consent(question: str, refusal: str, flags: str = "--force") -> None:
    """Ask on a terminal. Anywhere else, refuse and name the flags that say yes."""
    if not can_ask():
        raise EccError(refusal, f"pass {flags} to go ahead")
    if not typer.confirm(one_line(question), err=True):
        raise EccError("cancelled; nothing was changed")
