"""The main screen's keys that act. Each takes its worker when it is pressed, and never looks at the cursor again."""

import subprocess
import threading
import time
from collections.abc import Callable
from functools import partial
from typing import ClassVar

from textual.binding import Binding, BindingType

from ecc_cli.commands.attach import way_to
from ecc_cli.top import actions
from ecc_cli.top.background import attempt, fetch, in_thread, on_screen
from ecc_cli.top.dialogs import Ask, Confirm, GateReader, Reader
from ecc_cli.top.overview import Overview
from ecc_cli.top.pages import Line, error_page, said
from ecc_orch.pipelines.gates import open_gate_of
from ecc_state.errors import EccError
from ecc_state.pipelines import Answer
from ecc_state.records import Worker

_LANDING_SECONDS = 2


class Dashboard(Overview):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("a,enter", "attach", priority=True),
        Binding("s", "send", priority=True),
        Binding("g", "gate", priority=True),
        Binding("x", "stop", priority=True),
        Binding("r", "restart", priority=True),
        Binding("m", "merge", priority=True),
        Binding("escape", "clear", priority=True),
        Binding("question_mark", "help", priority=True),
        Binding("q", "app.quit", priority=True),
    ]

    def __init__(self, target: str | None) -> None:
        super().__init__(target)
        self._underway: set[threading.Event] = set()
        self._drafts: dict[str, str] = {}  # by worker: words that have not been accepted, for the next try
        self._attaching = False

    def let_actions_land(self) -> None:
        """On quitting. Once an action is in the store the supervisor finishes it, but it has to get there."""
        deadline = time.monotonic() + _LANDING_SECONDS
        for done in list(self._underway):
            done.wait(max(deadline - time.monotonic(), 0))

    def _start(self, doing: str, worker: Worker, work: Callable[[], list[Line]], words: str = "") -> None:
        app, done = self.app, threading.Event()

        def run() -> None:
            outcome = attempt(work)
            done.set()
            on_screen(app, finish, outcome)

        def finish(outcome: list[Line] | EccError) -> None:
            self._underway.discard(done)
            if words:
                self._drafts[worker.uid] = words if isinstance(outcome, EccError) else ""
            self.notices.tell(done, error_page(outcome) if isinstance(outcome, EccError) else outcome)

        self._underway.add(done)
        self.notices.clear()
        self.notices.tell(done, [said(f"{doing} {worker.id}…", "dim")], lasting=True)
        in_thread(run)

    async def _confirm(self, question: str, verb: str, start: Callable[[], None]) -> None:
        await self.app.push_screen(Confirm(question, verb), lambda agreed: start() if agreed else None)

    def _tell(self, lines: list[Line]) -> None:
        self.notices.clear()
        self.notices.tell("key", lines)

    async def action_send(self) -> None:
        if not (worker := self.table.chosen):
            return

        def send(text: str | None) -> None:
            if text:
                self._start("Sending to", worker, partial(actions.send, worker, text), text)

        await self.app.push_screen(Ask(f"Message to {worker.id}", self._drafts.get(worker.uid, "")), send)

    async def action_gate(self) -> None:
        if not (worker := self.table.chosen):
            return
        if not (gate := open_gate_of(worker)):
            self._tell([said(f"{worker.id} is not at a gate")])
            return

        def answer(given: Answer | None) -> None:
            if given:
                self._start("Answering", worker, partial(actions.answer, gate, given), given.words)

        await self.app.push_screen(GateReader(worker, gate, self._drafts.get(worker.uid, "")), answer)

    async def action_stop(self) -> None:
        if worker := self.table.chosen:
            start = partial(self._start, "Stopping", worker, partial(actions.stop, worker))
            await self._confirm(f"Stop {worker.id}? Its work is kept.", "stop", start)

    async def action_restart(self) -> None:
        if not (worker := self.table.chosen):
            return
        start = partial(self._start, "Restarting", worker, partial(actions.restart, worker))
        if worker.active:  # it is stopped first
            await self._confirm(f"{worker.id} is {worker.state}. Stop it and start it again?", "restart", start)
        else:
            start()

    async def action_merge(self) -> None:
        if worker := self.table.chosen:
            into = f" into {worker.target.removeprefix('refs/heads/')}" if worker.target else ""
            also = ", with what it builds on" if worker.spec.depends_on else ""
            start = partial(self._start, "Merging", worker, partial(actions.merge, worker))
            await self._confirm(f"Merge {worker.id}{into}{also}?", "merge", start)

    def action_attach(self) -> None:
        if (worker := self.table.chosen) and not self._attaching:
            self._attaching = True
            self._tell([said(f"Attaching to {worker.id}…", "dim")])
            fetch(self.app, partial(way_to, worker), self._go)

    def _go(self, argv: list[str] | EccError) -> None:
        if isinstance(argv, EccError):
            self._back(argv)
        elif "switch-client" in argv:  # tmux shows another window, and this one goes on
            fetch(self.app, partial(_run_tmux, argv), self._back)
        else:
            with self.app.suspend():
                outcome = attempt(partial(_run_tmux, argv))
            self._back(outcome)

    def _back(self, error: EccError | None) -> None:
        self._attaching = False
        self.notices.tell("key", error_page(error) if error else [])

    def action_clear(self) -> None:
        self.notices.clear()

    async def action_help(self) -> None:
        await self.app.push_screen(Reader[None]())


def _run_tmux(argv: list[str]) -> None:
    done = subprocess.run(argv, stderr=subprocess.PIPE, text=True, errors="replace", check=False)
    if done.returncode and done.stderr.strip():
        raise EccError(f"cannot attach: tmux: {done.stderr.strip()}")
