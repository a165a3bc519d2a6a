"""A worker's state in DevFleet's words."""

import uuid
from typing import Literal

from ecc_orch.rules.graph import is_held_back
from ecc_orch.rules.merging import was_called_off_by_a_stop
from ecc_state.missions import Mission
from ecc_state.records import Worker
from ecc_state.text import shorten

Status = Literal["draft", "running", "completed", "failed"]


def label(mission: Mission) -> str:
    return f'mission {mission.number} ("{shorten(mission.title, 60)}")'


def is_under_way(worker: Worker) -> bool:
    """Queued, at work or being merged."""
    going_on = worker.state == "completed" and (worker.merge_order or (worker.inbox and worker.spec.adapter))
    return bool(worker.active or going_on or worker.request == "restart")


def status_of(worker: Worker | None) -> Status:
    if worker is None or (worker.state == "queued" and worker.held and not worker.started_at):
        return "draft"
    if is_under_way(worker):
        return "running"
    return "completed" if worker.state == "completed" and not is_held_back(worker) else "failed"


def error_type(worker: Worker) -> str:
    if status_of(worker) != "failed":
        return "transient" if worker.active and (worker.due_at or worker.activity == "rate-limited") else ""
    if worker.state == "completed":
        return "cancelled" if was_called_off_by_a_stop(worker) else "merge_blocked"
    if worker.state == "stopped" and not worker.reason:  # a budget gives one
        return "cancelled"
    if worker.state == "interrupted":
        return "unknown_early_exit"
    return "transient_exhausted" if 0 < worker.spec.restarts <= worker.crashes else "permanent_error"


def last_error(worker: Worker) -> str:
    if not (kind := error_type(worker)):
        return ""
    said = {"cancelled": "it was cancelled", "merge_blocked": "it was not merged"}.get(kind, kind)
    # The reason of one that is blocked goes on with its report's fields.
    return shorten((worker.reason or said).partition("\n\n## ")[0], 2000)


def run_status(worker: Worker) -> str:
    return "cancelled" if error_type(worker) == "cancelled" else status_of(worker).replace("draft", "queued")


def run_id(worker: Worker) -> str:
    """New with each dispatch, and the same across automatic restarts."""
    return str(uuid.uuid5(uuid.NAMESPACE_OID, f"{worker.uid}/{worker.restarts - worker.crashes}"))
