"""What the pager shows. A line's style is kept apart from its text, so no text is ever parsed as markup."""

import shlex
from typing import NamedTuple

from ecc_cli.pipelines import gate_lines
from ecc_orch.output_log import preview
from ecc_orch.views.changes import diff
from ecc_orch.views.gates import gate_document
from ecc_state.errors import EccError
from ecc_state.pipelines import Gate
from ecc_state.records import Worker
from ecc_state.text import one_line

MAX_DIFF_LINES = 5000
MAX_DIFF_LENGTH = 500_000
_DIFF_STYLES = (
    ("diff --git", "bold"),
    ("+++ ", "bold"),
    ("--- ", "bold"),
    ("+", "green"),
    ("-", "red"),
    ("@@", "cyan"),
)


class Line(NamedTuple):
    text: str
    style: str = ""
    prose: bool = False  # folded between words


def said(text: str, style: str = "") -> Line:
    return Line(one_line(text), style, prose=True)


LOADING = [said("Loading…", "dim")]

EMPTY = [
    said(""),
    said("No workers. Start some in another pane, and they appear here:"),
    said(""),
    said('  ecc run --agent claude "add a login route"', "cyan"),
    said("  ecc demo", "cyan"),
]

HELP = [
    said("Keys", "bold"),
    *map(
        said,
        (
            "j k ↓ ↑    Choose a worker; Home and End for the first and the last",
            "d Tab      Switch between its output and its diff",
            "Space b    Page down and up; also PgDn and PgUp. J and K go by line",
            "z          Hide or show the list",
            "a Enter    Attach to its pane",
            "s          Send it a message",
            "g          See its gate, then approve, revise or reject",
            "x          Stop it",
            "r          Restart it",
            "m          Merge it",
            "Esc        Cancel, or clear the messages",
            "q          Quit; the workers go on",
            "",
        ),
    ),
    said("Back from a worker's pane", "bold"),
    said("Ctrl-b L   If ecc top runs in the same tmux as the workers"),
    said("Ctrl-b d   Anywhere else; inside another tmux, Ctrl-b Ctrl-b d"),
]


def error_page(error: EccError) -> list[Line]:
    return [said(f"error: {error.message}", "red"), *([said(f"hint: {error.hint}", "cyan")] if error.hint else [])]


def output_page(worker: Worker) -> list[Line]:
    text = preview(worker)
    return [said(line) for line in text.expandtabs().split("\n")] if text else [said("No output yet.", "dim")]


def diff_page(worker: Worker) -> list[Line]:
    # Four bytes to a character at most, so that what is too long is still too long.
    patch = diff(worker, "--no-color", "--stat", "--patch")[: MAX_DIFF_LENGTH * 4 + 4].decode(errors="replace")
    return _patch_lines(patch, f"ecc diff {shlex.quote(worker.id)}") or [said("No changes yet.", "dim")]


def gate_page(worker: Worker, gate: Gate) -> list[Line]:
    """Findings and warnings come before the diff, where a long one cannot bury them."""
    document = gate_document(worker, gate)
    title, *rest = gate_lines(document | {"diff": ""})
    return [
        said(title, "bold"),
        *(said(line, "yellow" if line.startswith(("Finding:", "Warning:")) else "") for line in rest),
        said(""),
        *_patch_lines(document.get("diff", ""), f"ecc gate show {gate.id}"),
    ]


def _patch_lines(patch: str, whole: str) -> list[Line]:
    lines = patch[:MAX_DIFF_LENGTH].removesuffix("\n").split("\n") if patch else []
    shown = [
        Line(one_line(line.expandtabs()), next((style for start, style in _DIFF_STYLES if line.startswith(start)), ""))
        for line in lines[:MAX_DIFF_LINES]
    ]
    if len(lines) <= MAX_DIFF_LINES and len(patch) <= MAX_DIFF_LENGTH:
        return shown
    note = said(f"This diff is cut after {len(shown):,} lines; `{whole}` prints all of it.", "bold yellow")
    return [note, *shown, note]
