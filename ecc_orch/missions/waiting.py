"""Waiting for a mission, in a thread that its caller may walk away from."""

from collections.abc import Iterator
from contextlib import suppress
from threading import Event

from ecc_orch import requests
from ecc_orch.missions import views
from ecc_orch.missions.report import report_of
from ecc_orch.missions.standing import label, status_of
from ecc_orch.rules.progress import anything_can_go_on
from ecc_orch.supervisor import client
from ecc_state import events, missions, workers
from ecc_state.missions import Mission
from ecc_state.records import Worker
from ecc_state.store import Row, Store

MAX_SECONDS = 1800


class _Abandoned(Exception):
    pass


def changes(store: Store, seconds: float, abandoned: Event) -> Iterator[None]:
    """Yield at once, and after each change, for as long as someone waits."""

    def nudge() -> None:
        if abandoned.is_set():
            raise _Abandoned
        client.freshen(store)

    with suppress(_Abandoned):
        yield from requests.changes(store, nudge, seconds)


def wait(store: Store, mission: Mission, seconds: float, abandoned: Event) -> Row:
    seconds = min(seconds, MAX_SECONDS)
    client.freshen(store)
    for _ in changes(store, seconds, abandoned):
        with store.transaction(write=False):
            seen, worker = events.last_seq(store), missions.worker_of(store, mission)
            ended = status_of(worker) in ("completed", "failed")
            stalled = not ended and _is_stalled(store, worker)
        if worker and ended:
            return views.status(mission, worker) | {"report": report_of(worker)}
        if stalled:
            client.freshen(store)  # it may only have been between two steps
            if events.last_seq(store) == seen:
                hint = f"it cannot go on unaided; see {'list_missions' if worker else 'dispatch_mission'}"
                return views.status(mission, worker) | {"hint": hint}
    error = f"{label(mission)} has not ended within {seconds:g} seconds, and goes on"
    return {"mission_id": mission.id, "status": "timeout", "error": error}


def _is_stalled(store: Store, worker: Worker | None) -> bool:
    return worker is None or not anything_can_go_on([worker], workers.standing(store) if worker.held else [])
