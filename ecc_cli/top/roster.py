"""Following the store: which workers there are, in which order, and their rows."""

import time
from collections.abc import Callable
from typing import NamedTuple

from ecc_cli.top.background import attempt
from ecc_cli.worker_table import status_line, worker_row
from ecc_orch.lookup import select
from ecc_orch.supervisor import client
from ecc_orch.views.workers import by_need
from ecc_state import workers
from ecc_state.errors import EccError
from ecc_state.records import Worker
from ecc_state.store import Store
from ecc_state.text import one_line

COLUMNS = ("WORKER", "STATE", "NEEDS", "TIME", "TOKENS", "COST", "DETAIL")
_TIME = COLUMNS.index("TIME")
_POLL_SECONDS = 0.25
_SUPERVISOR_SECONDS = 2
_RETRY_SECONDS = 2


class Entry(NamedTuple):
    worker: Worker
    cells: tuple[str, ...]


class Roster(NamedTuple):
    entries: list[Entry]
    counts: str


def follow_roster(target: str | None, show: Callable[[Roster | EccError], None]) -> None:
    """Never returns. `show` is called only when there is something new."""
    while True:
        show(attempt(lambda: _follow(target, show)))
        time.sleep(_RETRY_SECONDS)


def _follow(target: str | None, show: Callable[[Roster], None]) -> Roster:
    with Store.open() as store:
        client.freshen(store)
        version: int | None = None
        shown: Roster | None = None
        found: list[Worker] = []
        checked = timed = time.monotonic()
        while True:
            began = time.monotonic()
            if began - checked > _SUPERVISOR_SECONDS:
                checked = began
                # A live supervisor notices every death by itself, and a fresh look at all would cost it more.
                if workers.any_unfinished(store) and client.status()["pid"] is None:
                    client.freshen(store)
            previous, version = version, store.data_version()
            if version != previous:
                found = by_need(
                    [w for w in select(store, [target]) if w.standing] if target else workers.standing(store)
                )
            earlier = shown.entries if shown else []
            tick = began - timed >= 1 and (began - timed >= 15 or any(map(_counts_seconds, earlier)))
            if version != previous or tick:
                timed = began if tick else timed
                if (roster := Roster(_entries(found, earlier, tick), status_line(found))) != shown:
                    show(shown := roster)
            # The more workers there are to read, the longer the rest.
            time.sleep(min(max(_POLL_SECONDS, (time.monotonic() - began) * 4), 1))


def _counts_seconds(entry: Entry) -> bool:
    return entry.worker.active and entry.cells[_TIME].endswith("s")


def _entries(found: list[Worker], earlier: list[Entry], tick: bool) -> list[Entry]:
    """A row is made anew only if its worker has changed, or its clock may have."""
    kept = {entry.worker.uid: entry for entry in earlier if not (tick and entry.worker.active)}
    return [
        entry
        if (entry := kept.get(worker.uid)) and entry.worker == worker
        else Entry(worker, tuple(map(one_line, worker_row(worker))))
        for worker in found
    ]
