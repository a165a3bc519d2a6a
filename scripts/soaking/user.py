"""What a busy operator does. Whatever ecc acknowledges is noted, or checked on the spot."""

import json
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from random import Random

from scripts.soaking.commands import Commands, Document
from scripts.soaking.ground import Ground
from scripts.soaking.journal import content_of
from scripts.soaking.plans import INDEPENDENT, draw_plan
from scripts.soaking.watch import ACTIVE, Watch

_SESSION_SIZE = 8
_PIPELINES = 3


class User:
    """Several threads act at once, but merges aside, only one at a time on a session."""

    def __init__(self, ground: Ground, commands: Commands, watch: Watch, workers: int) -> None:
        self._ground, self._journal = ground, ground.journal
        self._run = commands.run
        self._watch = watch
        self._wanted = workers
        self._numbers = count(1)
        self._locks: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)
        self._approved: set[str] = set()
        self._restorable: list[str] = []
        self.restoring: set[str] = set()  # asked for, and not seen to succeed
        self.retiring: set[str] = set()  # sessions whose teardown is yet to be acknowledged

    def act(self, random: Random) -> None:
        weights: dict[Callable[[Random], None], int] = {
            self.write_item: 3,
            self.send: 4,
            self.approve_gates: 2,
            self.stop: 1,
            self.restart: 1,
            self.tear_down: 2,
            self.restore: 2,
            self.collect_garbage: 1,
            self.launch_again: 1,
        }
        random.choices(list(weights), list(weights.values()))[0](random)

    @contextmanager
    def _one_of(self, random: Random, workers: list[Document]) -> Iterator[Document | None]:
        for worker in random.sample(workers, len(workers)):
            if (lock := self._locks[worker["session"]]).acquire(blocking=False):
                try:
                    yield worker
                finally:
                    lock.release()
                return
        yield None

    def top_up(self, random: Random) -> None:
        """With a session to spare, since some end before the next look."""
        active = sum(worker["state"] in ACTIVE or bool(worker["lastLines"]) for worker in self._watch.workers)
        size = min(_SESSION_SIZE, self._wanted)
        for _ in range(active, self._wanted + size, size):
            self._launch(draw_plan(random, f"s{next(self._numbers)}", size, self._ground.faults))

    def launch_again(self, random: Random) -> None:
        with self._one_of(random, [{"session": "again"}]) as free:
            if free:
                self._launch(draw_plan(Random(0), "again", 3, self._ground.faults, run=str(next(self._numbers))))

    def _launch(self, plan: Document) -> None:
        path = self._ground.world.write(f"plans/{next(self._numbers)}.json", json.dumps(plan))
        for worker in _workers(self._run("run", str(path))):
            self._journal.note("launched", worker["id"])

    def start_pipeline(self) -> None:
        if sum(bool(worker["step"]) and worker["state"] != "completed" for worker in self._watch.workers) < _PIPELINES:
            options = ("--agent", "stepper", "--check", "check", "--name", f"p{next(self._numbers)}")
            if started := self._run("orch", "add-feature", "make a file", *options):
                self._journal.note("launched", started["worker"]["id"])

    def approve_gates(self, _: Random) -> None:
        if not self._watch.having(attention="gate"):
            return
        answered = self._approved.copy()
        for gate in (self._run("gate", "list") or {"gates": []})["gates"]:
            if gate["id"] in answered:
                self._journal.violation("nothing-lost", f"the gate {gate['id']} was approved, and is open again")
            elif self._run("gate", "approve", gate["id"]):
                self._approved.add(gate["id"])
                self._journal.note("approved", gate["id"])

    def write_item(self, _: Random) -> None:
        item = f"item-{next(self._numbers)}"
        if self._run("work-items", "upsert", item, "--title", item):
            self._journal.note("item", item)
            if self._run("work-items", "close", item):
                self._journal.note("closed", item)

    def send(self, random: Random) -> None:
        if listening := self._watch.having(state="running", step=None):
            self.send_to(random.choice(listening)[random.choice(("id", "session"))])

    def send_to(self, target: str) -> None:
        message = f"message-{next(self._numbers)}"
        self._journal.note("sending", "-", message)
        for worker in (self._run("send", target, message) or {"queued": []})["queued"]:
            self._journal.note("sent", worker, message)

    def stop(self, random: Random) -> None:
        with self._one_of(random, self._watch.having(state="running", step=None)) as worker:
            process = worker and worker["pid"] and self._ground.own(worker["pid"])
            if worker and self._run("stop", worker["id"]) and process and self._ground.own(process.pid) == process:
                self._journal.violation("nothing-lost", f"{worker['id']} was stopped, but {process.pid} lives on")

    def restart(self, random: Random) -> None:
        with self._one_of(random, self._watch.having(state="running", step=None)) as worker:
            if worker:
                self._run("restart", worker["id"])

    def revive(self) -> None:
        if any(worker["state"] in ("failed", "stopped", "interrupted") for worker in self._watch.workers):
            self._run("restart", "--all")

    def land(self, random: Random) -> None:
        if due := [worker for worker in self._watch.having(state="completed", attention=None) if not worker["merged"]]:
            self.merge(random.choice(due)[random.choice(("id", "session"))], *["--squash"] * (random.random() < 0.3))

    def merge(self, *words: str) -> list[Document]:
        ticket = str(next(self._numbers))
        self._journal.note("merging", "-", ticket)
        outcomes = _workers(self._run("merge", *words))
        for outcome in outcomes:
            self._journal.note("merged" if outcome["merged"] else "held", outcome["id"], outcome["reason"] or ticket)
        return outcomes

    def tear_down(self, random: Random) -> None:
        """A session that has landed, or whose teardown was cut short. Now and then, any."""
        shown = self._watch.workers
        busy = {one["session"] for one in shown if not (one["merged"] or one["attention"] == "conflict")}
        due = [worker for worker in shown if worker["session"] not in busy - self.retiring]
        with self._one_of(random, shown if random.random() < 0.2 else due) as worker:
            if worker:
                self.take_down(worker["session"])

    def take_down(self, session: str) -> None:
        self.retiring.add(session)
        if (answer := self._run("down", session, "--force")) is None:
            return
        self.retiring.discard(session)
        for worker in answer["workers"]:
            self._journal.note("down", worker["id"])
            if worker["name"].startswith(INDEPENDENT):
                self._restorable.append(worker["id"])

    def restore(self, random: Random) -> None:
        with self._one_of(random, [{"id": one, "session": one.split("/")[0]} for one in self._restorable]) as saved:
            if not saved:
                return
            self._restorable.remove(saved["id"])
            written = [entry for entry in self._journal.read("wrote") if entry.who == saved["id"]]
            self.restoring.add(saved["id"])
            for worker in _workers(self._run("restore", saved["id"])):
                self.restoring.discard(worker["id"])
                self._journal.note("restored", worker["id"])
                for entry in written:
                    file = Path(worker["worktree"], entry.detail)
                    if not (file.exists() and file.read_bytes() == content_of(entry)):
                        self._journal.violation("nothing-lost", f"{worker['id']} was restored without {entry.detail}")

    def collect_garbage(self, _: Random) -> None:
        if self._restorable:  # one session's, since a plain `gc` would also leave no spares to reuse
            self._run("gc", self._restorable[0].split("/")[0])


def _workers(answer: Document | None) -> list[Document]:
    return answer["workers"] if answer else []
