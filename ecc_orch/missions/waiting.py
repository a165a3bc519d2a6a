"""Waiting for a mission, in a thread that its caller may walk away from."""

import time
from collections.abc import Iterator
from threading import Event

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
_POLL_SECONDS = 0.025
_NUDGE_SECONDS = 2


def changes(store: Store, seconds: float, abandoned: Event) -> Iterator[int]:
    """Yield the last event's number at once, and after each change. A supervisor that has died is replaced."""
    seen, began = -1, time.monotonic()
    nudged = began
    while True:
        if (latest := events.last_seq(store)) != seen:
            yield (seen := latest)
        if time.monotonic() - began >= seconds or abandoned.wait(_POLL_SECONDS):
            return
        if time.monotonic() - nudged > _NUDGE_SECONDS:
            client.freshen(store)
            nudged = time.monotonic()


def wait(store: Store, mission: Mission, seconds: float, abandoned: Event) -> Row:
    seconds = min(seconds, MAX_SECONDS)
    client.freshen(store)
    for seen in changes(store, seconds, abandoned):
        with store.transaction(write=False):
            worker = missions.worker_of(store, mission)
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
