"""Following an epic's workers, and saying what they leave to the operator."""

import os
import shlex
from collections.abc import Callable
from typing import NamedTuple

from ecc_orch.epics import crew, tasks
from ecc_orch.epics.crew import Job
from ecc_orch.epics.desk import Desk
from ecc_orch.epics.epic import Epic
from ecc_orch.epics.tasks import Task
from ecc_orch.epics.ticking import tick_what_has_landed
from ecc_orch.requests import changes
from ecc_orch.rules.progress import anything_can_go_on
from ecc_orch.supervisor import client
from ecc_state import workers
from ecc_state.errors import CouldNotLook
from ecc_state.records import Worker
from ecc_state.store import Store


class Outcome(NamedTuple):
    epic: Epic
    tasks: list[Task]
    loose_ends: list[str]

    @property
    def finished(self) -> bool:
        return all(task.done for task in self.tasks) and not self.loose_ends


def follow(desk: Desk, number: int, tell: Callable[[Worker], None]) -> Outcome:
    """Until no worker can go on unaided."""
    epic = desk.read(number)
    desk.record(epic)
    told = set(_landed(desk.store, epic))
    client.share_github_access(os.environ)
    for _ in changes(desk.store, client.sync):
        going_on = _goes_on(desk.store, epic)
        news = [worker for uid, worker in _landed(desk.store, epic).items() if uid not in told]
        for worker in news:
            told.add(worker.uid)
            tell(worker)
        try:
            if news or not going_on:
                epic = desk.settle(number, lambda: tick_what_has_landed(desk, number))
        except CouldNotLook:
            if not going_on:  # otherwise it is tried again with the next one
                raise
        if not going_on:
            break
    return _outcome(desk, epic)


def _landed(store: Store, epic: Epic) -> dict[str, Worker]:
    return {job.worker.uid: job.worker for job in crew.jobs_of(store, epic) if job.has_landed(epic.state.branch)}


def _goes_on(store: Store, epic: Epic) -> bool:
    """What has just ended may let another start. So "no" has to outlast a fresh look by the supervisor."""
    before = None
    while not anything_can_go_on(found := crew.workers_of(store, epic), workers.standing(store)):
        now = [(worker.state, worker.merged) for worker in found]
        if now == before:
            return False
        before = now
        client.freshen(store)
    return True


def _outcome(desk: Desk, epic: Epic) -> Outcome:
    found, branch = tasks.tasks_of(desk.github, epic), epic.state.branch
    jobs = [job for job in crew.jobs_of(desk.store, epic) if not job.ticked]
    unticked = [job for job in jobs if job.has_landed(branch) and not job.reported]
    unlanded = [job for job in jobs if job.worker.standing and not job.has_landed(branch)]
    ends = [_why_unticked(job, found) for job in unticked]
    ends += [_what_to_do(job, branch) for job in unlanded if any(not task.done for task in job.tasks_among(found))]
    crew.note_jobs(desk.store, epic, desk.github.api, {job.worker.uid: {"reported": True} for job in unticked})
    return Outcome(epic, found, ends)


def _why_unticked(job: Job, found: list[Task]) -> str:
    said = f'"{job.title}" landed, but was not ticked'
    if job.tasks_among(found):
        return f"{said}: another task now reads just the same. Tick the right one by hand."
    commit = job.worker.landings[-1].commit[:12]
    return (
        f"{said}: it was edited or removed meanwhile. If that work will do, tick it by hand; "
        f"if it is not wanted, revert {commit}."
    )


def _what_to_do(job: Job, branch: str | None) -> str:
    worker, name = job.worker, shlex.quote(job.worker.id)
    if job.is_through(branch):
        return (
            f"{worker.id} made no changes, so it was not ticked. See `ecc logs {name}`; then `ecc restart {name}`, "
            "or reword the task, or tick it by hand."
        )
    said = f"{worker.id} is {worker.state}: {(worker.reason or 'it has not landed').rstrip('.')}."
    if worker.state == "completed":
        return f"{said} Mend it in {worker.worktree}, then `ecc merge {name}`."
    if worker.state == "queued":
        return said
    return (
        f"{said} See `ecc attach {name}`."
        if worker.active
        else f"{said} See `ecc logs {name}`; then `ecc restart {name}`."
    )
