"""The main screen's keys that act. Each takes its worker when it is pressed, and never looks at the cursor again."""

import subprocess
import threading
import time
from collections.abc import Callable
from functools import partial
from typing import ClassVar

from textual.binding import Binding, BindingType

from ecc_cli import steering
from ecc_cli.commands.attach import way_to
from ecc_cli.steering import Outcome
from ecc_cli.top.background import attempt, fetch, in_thread, on_screen
from ecc_cli.top.dialogs import Ask, Confirm, GateReader, Reader
from ecc_cli.top.overview import Overview
from ecc_cli.top.pages import Line, error_page, outcome_page, said
from ecc_orch.pipelines.gates import open_gate_of
from ecc_orch.rules.graph import is_due_to_merge
from ecc_orch.rules.offers import Action, obstacle
from ecc_orch.system.tmux import needs_the_terminal
from ecc_state.errors import EccError
from ecc_state.pipelines import Answer
from ecc_state.records import Worker
from ecc_state.store import Store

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
        self._drafts: dict[str, str] = {}  # words that were refused, by worker id so that they outlive its run
        self._attaching = False

    def let_actions_land(self) -> None:
        """On quitting. Once an action is in the store the supervisor finishes it, but it has to get there."""
        deadline = time.monotonic() + _LANDING_SECONDS
        for done in list(self._underway):
            done.wait(max(deadline - time.monotonic(), 0))

    def _start(self, doing: str, worker: Worker, work: Callable[[Store], list[Outcome]], words: str = "") -> None:
        app, done = self.app, threading.Event()

        def with_a_store() -> list[Line]:
            with Store.open() as store:
                return outcome_page(work(store))

        def run() -> None:
            outcome = attempt(with_a_store)
            done.set()
            on_screen(app, finish, outcome)

        def finish(outcome: list[Line] | EccError) -> None:
            self._underway.discard(done)
            if words:
                self._drafts[worker.id] = words if isinstance(outcome, EccError) else ""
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
                self._start("Sending to", worker, partial(steering.send, uid=worker.uid, text=text), text)

        # It opens even if it will be refused, or words that were typed ahead would act as keys.
        refusal = obstacle(worker, "send")
        question = f"Message to {worker.id}" + (f" ({refusal.message})" if refusal else "")
        await self.app.push_screen(Ask(question, self._drafts.get(worker.id, "")), send)

    async def action_gate(self) -> None:
        if not (worker := self.table.chosen):
            return
        if not (gate := open_gate_of(worker)):
            self._tell([said(f"{worker.id} is not at a gate")])
            return

        def answer(given: Answer | None) -> None:
            if given:
                self._start("Answering", worker, partial(steering.answer, gate_id=gate.id, given=given), given.words)

        await self.app.push_screen(GateReader(worker, gate, self._drafts.get(worker.id, "")), answer)

    def _chosen_for(self, action: Action) -> Worker | None:
        worker = self.table.chosen
        if worker and (refusal := obstacle(worker, action)):
            self._tell(error_page(refusal))
            return None
        return worker

    async def action_stop(self) -> None:
        if worker := self._chosen_for("stop"):
            what = "Call off the merge of" if is_due_to_merge(worker) else "Stop"
            start = partial(self._start, "Stopping", worker, partial(steering.stop, uid=worker.uid))
            await self._confirm(f"{what} {worker.id}? Its work is kept.", "stop", start)

    async def action_restart(self) -> None:
        if worker := self._chosen_for("restart"):
            what = "Stop it and start it again" if worker.active else "Start it again"
            start = partial(self._start, "Restarting", worker, partial(steering.restart, uid=worker.uid))
            await self._confirm(f"{worker.id} is {worker.state}. {what}?", "restart", start)

    async def action_merge(self) -> None:
        if worker := self._chosen_for("merge"):
            into = f" into {worker.target.removeprefix('refs/heads/')}" if worker.target else ""
            also = ", with what it builds on" if worker.spec.depends_on else ""
            start = partial(self._start, "Merging", worker, partial(steering.merge, uid=worker.uid))
            await self._confirm(f"Merge {worker.id}{into}{also}?", "merge", start)

    def action_attach(self) -> None:
        if (worker := self.table.chosen) and not self._attaching:
            self._attaching = True
            self._tell([said(f"Attaching to {worker.id}…", "dim")])
            fetch(self.app, partial(way_to, worker), self._go)

    def _go(self, argv: list[str] | EccError) -> None:
        if isinstance(argv, EccError):
            self._back(argv)
        elif needs_the_terminal(argv):
            with self.app.suspend():
                outcome = attempt(partial(_attach, argv))
            self._back(outcome)
        else:
            fetch(self.app, partial(_attach, argv), self._back)

    def _back(self, error: EccError | None) -> None:
        self._attaching = False
        self.notices.tell("key", error_page(error) if error else [])

    def action_clear(self) -> None:
        self.notices.clear()

    async def action_help(self) -> None:
        await self.app.push_screen(Reader[None]())


def _attach(argv: list[str]) -> None:
    done = subprocess.run(argv, stderr=subprocess.PIPE, text=True, errors="replace", check=False)
    if done.returncode and done.stderr.strip():
        raise EccError(f"cannot attach: {done.stderr.strip()}")
