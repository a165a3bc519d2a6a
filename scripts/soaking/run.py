"""One seed's soak: work and faults side by side, then calm, then the audit."""

import statistics
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from random import Random
from typing import NamedTuple

from scripts.soaking import history, remains
from scripts.soaking.bounds import Bounds
from scripts.soaking.commands import Commands
from scripts.soaking.faults import Faults, deal
from scripts.soaking.ground import Ground
from scripts.soaking.journal import Entry
from scripts.soaking.settling import settle
from scripts.soaking.user import User
from scripts.soaking.watch import Watch

_USERS = 3
_FAULT_GAP_SECONDS = 0.35
_REST_SECONDS = 15


class Terms(NamedTuple):
    faults: int
    workers: int
    seconds: float
    own_mounts: bool


class Result(NamedTuple):
    entries: list[Entry]
    done: dict[str, int]  # what the journal cannot tell
    crowd: int  # the median of how many workers were active
    peaks: Counter[str]
    evidence: Path | None  # kept only after a violation


def soak(seed: int, terms: Terms) -> Result:
    with Ground(terms.workers, faults=terms.faults, own_mounts=terms.own_mounts) as ground:
        commands, bounds = Commands(ground, Random(f"{seed} commands")), Bounds(ground, terms.workers)
        watch = Watch(ground, commands)
        user = User(ground, commands, watch, terms.workers)
        launching, random = Random(f"{seed} plans"), Random(seed)
        user.top_up(launching)

        def keep_going() -> None:
            if watch.look():
                user.top_up(launching)

        chores = [(watch.look, 1.0), (user.revive, 1.5), (keep_going, 2.0), (user.start_pipeline, 4.0)]
        chores += [(partial(user.land, Random(f"{seed} merges")), 0.5)]
        acts = [(partial(user.act, Random(f"{seed} user {number}")), 0.3) for number in range(_USERS)]
        with _repeating([(bounds.sample, 0.5)]):
            with _repeating([*chores, *acts]):
                kinds = deal(random, terms.faults, small_disk=terms.own_mounts)
                _inject(ground, commands, Faults(ground, commands, watch, random), kinds, terms.seconds)
                crowd = int(statistics.median(watch.crowds or [0]))
            settle(ground, commands, watch, user)
        try:
            _audit(ground, bounds)
        except AssertionError as error:  # a command of the audit's own failed
            ground.journal.violation("settles", str(error))
        done = {
            "merges": int(ground.world.git("rev-list", "--count", "--first-parent", "main")) - 1,
            "spares reused": (ground.world.state / "supervisor.log").read_bytes().count(b"starts from a spare"),
        }
        evidence = ground.keep_evidence(seed) if ground.journal.read("violation") else None
        return Result(ground.journal.read(), done, crowd, bounds.peaks, evidence)


@contextmanager
def _repeating(chores: list[tuple[Callable[[], object], float]]) -> Iterator[None]:
    """Each in a thread of its own, with that pause in between."""
    over = threading.Event()

    def repeat(chore: Callable[[], object], pause: float) -> None:
        while not over.wait(pause):
            chore()

    with ThreadPoolExecutor(len(chores)) as pool:
        running = [pool.submit(repeat, *chore) for chore in chores]
        try:
            yield
        finally:
            over.set()
    for thread in running:
        thread.result()


def _inject(ground: Ground, commands: Commands, faults: Faults, kinds: list[str], seconds: float) -> None:
    deadline, total = time.monotonic() + seconds, len(kinds)
    try:
        while kinds and time.monotonic() < deadline:
            time.sleep(_FAULT_GAP_SECONDS)
            faults.free_disk_if_due()
            if commands.answered < total - len(kinds):
                continue  # on a slow machine the faults would crowd the work out
            # One that has nothing to aim at waits, and lets the next go first.
            if done := next((kind for kind in dict.fromkeys(kinds[:5]) if faults.inject(kind)), None):
                kinds.remove(done)
                ground.tell_workers(total - len(kinds))
    finally:
        ground.free_disk()
    if kinds:
        ground.journal.violation("in-time", f"{len(kinds)} faults were still to come after {seconds:g} s")


def _audit(ground: Ground, bounds: Bounds) -> None:
    world, entries = ground.world, ground.journal.read()
    deadline = time.monotonic() + _REST_SECONDS
    while (held := bounds.exceeded_at_rest()) and time.monotonic() < deadline:
        time.sleep(0.2)
    checks: list[tuple[str, Iterable[str]]] = [
        ("nothing-lost", remains.lost_files(world, entries)),
        ("nothing-lost", remains.lost_merges(world, entries)),
        ("nothing-lost", remains.lost_records(world, entries)),
        ("nothing-lost", history.lost_messages(entries)),
        ("nothing-twice", history.repeated_attempts(entries)),
        ("nothing-twice", history.repeated_messages(entries)),
        ("nothing-twice", remains.repeated_merges(world)),
        ("fresh-worktrees", history.used_worktrees(entries)),
        ("bounded", [*held, *bounds.exceeded(), *remains.litter(world)]),
        ("undamaged", remains.damage(world)),
        ("clear-errors", remains.tracebacks(world)),
    ]
    for check, found in checks:
        for evidence in found:
            ground.journal.violation(check, evidence)
