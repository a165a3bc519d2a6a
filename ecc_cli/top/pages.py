"""What the pager shows. A line's style is kept apart from its text, so no text is ever parsed as markup."""

from typing import NamedTuple

from ecc_cli.pipelines import gate_lines
from ecc_cli.steering import Outcome
from ecc_orch.output_log import preview
from ecc_orch.views import excerpts
from ecc_orch.views.gates import gate_document
from ecc_state.errors import EccError
from ecc_state.pipelines import Gate
from ecc_state.records import Worker
from ecc_state.text import one_line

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


def _hinted(text: str, style: str, hint: str | None) -> list[Line]:
    return [said(text, style), *([said(f"hint: {hint}", "cyan")] if hint else [])]


def error_page(error: EccError) -> list[Line]:
    return _hinted(f"error: {error.message}", "red", error.hint)


def outcome_page(outcomes: list[Outcome]) -> list[Line]:
    return [line for one in outcomes for line in _hinted(one.text, "green" if one.as_wanted else "yellow", one.hint)]


def output_page(worker: Worker) -> list[Line]:
    text = preview(worker)
    return [said(line) for line in text.expandtabs().split("\n")] if text else [said("No output yet.", "dim")]


def diff_page(worker: Worker) -> list[Line]:
    return _patch_lines(excerpts.of_worker(worker)) or [said("No changes yet.", "dim")]


def gate_page(worker: Worker, gate: Gate) -> list[Line]:
    """Findings and warnings come before the diff, where a long one cannot bury them."""
    document = gate_document(worker, gate)
    title, *rest = gate_lines(document | {"diff": ""})
    return [
        said(title, "bold"),
        *(said(line, "yellow" if line.startswith(("Finding:", "Warning:")) else "") for line in rest),
        said(""),
        *_patch_lines(excerpts.of_gate(document)),
    ]


def _patch_lines(excerpt: excerpts.Excerpt) -> list[Line]:
    shown = [
        Line(one_line(line.expandtabs()), next((style for start, style in _DIFF_STYLES if line.startswith(start)), ""))
        for line in excerpt.lines
    ]
    note = [said(excerpt.note, "bold yellow")] if excerpt.note else []
    return [*note, *shown, *note]
