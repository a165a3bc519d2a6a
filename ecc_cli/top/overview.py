"""The main screen as something to look at: the list, and the chosen worker's output or diff."""

from functools import partial
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.screen import Screen
from textual.widgets import Static

from ecc_cli.top.background import in_thread, on_screen
from ecc_cli.top.bars import Keys, Notices
from ecc_cli.top.follower import Follower
from ecc_cli.top.pager import PAGING, Pager
from ecc_cli.top.pages import EMPTY, LOADING, Line, diff_page, error_page, output_page
from ecc_cli.top.roster import Roster, follow_roster
from ecc_cli.top.worker_list import WorkerList, colour_of
from ecc_orch.pipelines.gates import open_gate_of
from ecc_orch.rules.offers import offered
from ecc_orch.views.workers import detail_of
from ecc_state.errors import EccError
from ecc_state.records import Worker
from ecc_state.text import one_line, shorten


class Overview(Screen[None]):
    # Priority keys are handled in the order typed. Otherwise the letters of a message could overtake the `s` before it.
    BINDINGS: ClassVar[list[BindingType]] = [
        *PAGING,
        Binding("j,down", "move(1)", priority=True),
        Binding("k,up", "move(-1)", priority=True),
        Binding("home", "move(-1000000)", priority=True),
        Binding("end", "move(1000000)", priority=True),
        Binding("d,tab", "switch", priority=True),
        Binding("z", "zoom", priority=True),
    ]
    DEFAULT_CSS = """
    Overview #rule { height: 1; text-wrap: nowrap; text-overflow: clip; }
    Overview #why { max-height: 3; }
    """

    def __init__(self, target: str | None) -> None:
        super().__init__()
        self._target = target
        self._heading, self._rule, self._why = Static(classes="line"), Static(id="rule"), Static(id="why")
        self.table, self._pager, self.notices, self._keys = WorkerList(), Pager(), Notices(), Keys(("q", "quit"))
        self._followers = {"output": Follower(output_page, 0.25), "diff": Follower(diff_page, 3)}
        self._view = "output"
        self._paged: tuple[str | None, str] | None = None  # whose page is open, and which
        self._zoomed = False

    def compose(self) -> ComposeResult:
        yield from (self._heading, self.table, self._rule, self._why, self._pager, self.notices, self._keys)

    def on_mount(self) -> None:
        self.table.display = self._rule.display = self._why.display = False
        self._head("")
        self._pager.open(LOADING)
        in_thread(partial(follow_roster, self._target, partial(on_screen, self.app, self._show_roster)))
        for view, follower in self._followers.items():
            in_thread(partial(follower.run, partial(on_screen, self.app, self._show_page, view)))

    def _head(self, counts: str, style: str = "") -> None:
        _set(
            self._heading,
            Text.assemble((one_line(f"ecc top {self._target or ''}".strip()), "bold"), "  ", (counts, style)),
        )

    def _show_roster(self, roster: Roster | EccError) -> None:
        if isinstance(roster, EccError):
            self._head("out of date: what is shown may have changed", "bold red")
            self.notices.tell("roster", error_page(roster), lasting=True)
            return
        self.notices.tell("roster", [])
        self._head(roster.counts)
        self.table.show(roster.entries)
        self._show_chosen()

    def _show_page(self, view: str, worker: Worker, page: list[Line]) -> None:
        if self._paged == (worker.uid, view):
            self._pager.update(page)

    def _show_chosen(self) -> None:
        worker = self.table.chosen
        wanted = (worker.uid if worker else None, self._view)
        afresh, self._paged = wanted != self._paged, wanted
        if afresh:
            self._pager.open(LOADING if worker else EMPTY, tail=bool(worker) and self._view == "output")
        for view, follower in self._followers.items():
            follower.follow(worker if view == self._view else None, afresh=afresh)
        why = detail_of(worker) if worker else ""
        self.table.display = bool(worker) and not self._zoomed
        self._rule.display, self._why.display = bool(worker), bool(why)
        if worker is None:
            self._keys.show(("q", "quit"), ("?", "keys"))
            return
        place = f"{self.table.cursor + 1}/{len(self.table.entries)}"
        title = (one_line(worker.id), "bold")
        _set(self._rule, Text.assemble(("── ", "dim"), title, f" · {self._view} · {place} ", ("─" * 500, "dim")))
        _set(self._why, Text(one_line(shorten(why, 1000)), colour_of(worker)))
        can = offered(worker)
        self._keys.show(
            *([("g", "gate")] if open_gate_of(worker) else [("a", "attach")]),
            *([("s", "send")] if "send" in can else []),
            ("d", "diff" if self._view == "output" else "output"),
            *((key, action) for key, action in (("x", "stop"), ("r", "restart"), ("m", "merge")) if action in can),
            *(("q", "quit"), ("?", "keys")),
        )

    def on_worker_list_clicked(self) -> None:
        self._show_chosen()

    def action_move(self, rows: int) -> None:
        if self.table.chosen:
            self.table.choose(self.table.cursor + rows)
            self._show_chosen()

    def action_switch(self) -> None:
        if self.table.chosen:
            self._view = "diff" if self._view == "output" else "output"
            self._show_chosen()

    def action_zoom(self) -> None:
        if self.table.chosen:
            self._zoomed = not self._zoomed
            self._show_chosen()

    def action_page(self, pages: int) -> None:
        self._pager.move(pages=pages)

    def action_line(self, lines: int) -> None:
        self._pager.move(lines=lines)


def _set(widget: Static, text: Text) -> None:
    """An update lays the whole screen out again, so one that changes nothing is left out."""
    old = widget.content
    if not (isinstance(old, Text) and old == text and old.style == text.style):
        widget.update(text)
