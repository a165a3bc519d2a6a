"""Screens that ask something. Each stays about the worker or the gate that it was opened for."""

from functools import partial
from typing import ClassVar, TypeVar

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.screen import ModalScreen
from textual.widgets import Input, Static

from ecc_cli.top.background import fetch
from ecc_cli.top.bars import Keys
from ecc_cli.top.pager import PAGING, Pager
from ecc_cli.top.pages import HELP, LOADING, Line, error_page, gate_page
from ecc_state.errors import EccError
from ecc_state.pipelines import Answer, Gate, Verdict
from ecc_state.records import Worker
from ecc_state.text import one_line

T = TypeVar("T")


class Dialog(ModalScreen[T | None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "cancel", priority=True)]
    DEFAULT_CSS = """
    Dialog > Vertical { dock: bottom; height: auto; background: ansi_default; border-top: solid ansi_yellow; }
    Dialog Input, Dialog Input:focus { border: none; height: 1; padding: 0; background: ansi_default; }
    Dialog Input > .input--cursor {
        background: ansi_default !important; color: ansi_default !important; text-style: reverse !important;
    }
    """

    def close(self, result: T | None) -> None:
        if self.is_active:  # a key may come twice before the screen has gone
            self.dismiss(result)

    def action_cancel(self) -> None:
        self.close(None)


class Confirm(Dialog[bool]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("y", "agree", priority=True)]

    def __init__(self, question: str, verb: str) -> None:
        super().__init__()
        self._question, self._verb = question, verb

    def compose(self) -> ComposeResult:
        yield Vertical(Static(Text(one_line(self._question), "bold")), Keys(("y", self._verb), ("Esc", "cancel")))

    def action_agree(self) -> None:
        self.close(True)

    def on_key(self) -> None:
        self.close(None)


class _Words(Input):
    def _on_paste(self, event: events.Paste) -> None:
        """Textual would keep only the first line, and let control codes through."""
        event.prevent_default().stop()
        self.replace(one_line(" ".join(event.text.expandtabs().splitlines())), *self.selection)


class Ask(Dialog[str]):
    def __init__(self, question: str, draft: str = "") -> None:
        super().__init__()
        self._question = question
        self._words = _Words(draft, select_on_focus=False)
        self._words.cursor_blink = False

    def compose(self) -> ComposeResult:
        question = Static(Text(one_line(self._question), "bold"))
        yield Vertical(question, self._words, Keys(("Enter", "send"), ("Esc", "cancel")))

    def on_mount(self) -> None:
        self.set_focus(self._words)  # at once, for keys that were typed ahead

    def on_input_submitted(self, event: Input.Submitted) -> None:
        self.close(event.value if event.value.strip() else None)


class Reader(Dialog[T]):
    """A page that fills the screen."""

    BINDINGS: ClassVar[list[BindingType]] = [
        *PAGING,
        Binding("j,down", "line(1)", priority=True),
        Binding("k,up", "line(-1)", priority=True),
        Binding("home", "page(-1000000)", priority=True),
        Binding("end", "page(1000000)", priority=True),
        Binding("q", "cancel", priority=True),
    ]

    def __init__(self, page: list[Line] = HELP) -> None:
        super().__init__()
        self._pager, self._keys = Pager(), Keys(("Space", "more"), ("Esc", "back"))
        self._pager.update(page)

    def compose(self) -> ComposeResult:
        yield self._pager
        yield self._keys

    def action_page(self, pages: int) -> None:
        self._pager.move(pages=pages)

    def action_line(self, lines: int) -> None:
        self._pager.move(lines=lines)


class GateReader(Reader[Answer]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("y", "answer('approve')", priority=True),
        Binding("r", "answer('revise')", priority=True),
        Binding("x", "answer('reject')", priority=True),
    ]

    def __init__(self, worker: Worker, gate: Gate, draft: str) -> None:
        super().__init__(LOADING)
        self._worker, self._gate, self._draft = worker, gate, draft
        self._seen = self._asking = False

    def on_mount(self) -> None:
        fetch(self.app, partial(gate_page, self._worker, self._gate), self._show)

    def _show(self, page: list[Line] | EccError) -> None:
        self._seen = not isinstance(page, EccError)
        self._pager.update(error_page(page) if isinstance(page, EccError) else page)
        approve = [("y", "approve")] if self._seen else []
        self._keys.show(*approve, ("r", "revise"), ("x", "reject"), ("Space", "more"), ("Esc", "later"))

    async def action_answer(self, verdict: Verdict) -> None:
        if self._asking:  # a second `y` to "Reject?" may come before this screen has gone
            return
        if verdict == "approve":
            if self._seen:  # what has not been shown cannot be approved
                self.close(Answer(verdict))
            return
        self._asking = True
        if verdict == "revise":
            await self.app.push_screen(Ask("What should change?", self._draft), self._revise)
        else:
            question = f"Reject {self._gate.id}? The pipeline stops. Its work is kept."
            await self.app.push_screen(Confirm(question, "reject"), self._reject)

    def _revise(self, words: str | None) -> None:
        self._asking = False
        if words:
            self.close(Answer("revise", words))

    def _reject(self, agreed: bool | None) -> None:
        self._asking = False
        if agreed:
            self.close(Answer("reject"))
