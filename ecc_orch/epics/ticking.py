"""Ticking off the tasks that have landed."""

from msgspec.structs import replace

from ecc_orch.epics import crew, ownership, prose, records, tasks
from ecc_orch.epics.crew import Job
from ecc_orch.epics.desk import Change, Desk
from ecc_orch.epics.epic import Epic
from ecc_orch.epics.tasks import Task


def tick_what_has_landed(desk: Desk, number: int) -> Epic:
    """One change for each task. Only while the claim is held here, and only where there is no doubt which it is."""
    epic = desk.read_open(number)
    landed = [job for job in crew.jobs_of(desk.store, epic) if not job.ticked and job.has_landed(epic.state.branch)]
    if not landed or desk.github.read_only:
        return epic
    found = tasks.tasks_of(desk.github, epic)
    if any(len(job.tasks_among(found)) == 1 for job in landed):
        ownership.require_held_here(desk, number, "tick off what has landed")
    for job in sorted(landed, key=lambda job: job.worker.ended_at or ""):
        if len(fitting := job.tasks_among(found)) == 1:
            epic = desk.change(epic, "tick", _tick(epic, found, fitting[0], job))
            crew.note_jobs(desk.store, epic, desk.github.api, {job.worker.uid: {"ticked": True}})
            epic = desk.read_open(number)
            found = tasks.tasks_of(desk.github, epic)
    records.record_tasks(desk.store, epic, found)
    return epic


def _tick(epic: Epic, found: list[Task], task: Task, job: Job) -> Change:
    if task.done:
        return Change("task landed")  # its comment may still be owed
    keys = {"tasks": tasks.in_block([replace(one, done=True) if one is task else one for one in found])}
    commit = job.worker.landings[-1].commit
    ours, facts = {"landedCommit": commit}, {"Task": task.title, "Commit": commit}
    if task.item:
        return Change("task landed", keys, ours, facts, prose.ticked(epic.body, task.item))
    return Change("task landed", keys, ours | {"landed": [*epic.state.ecc.landed, task.key]}, facts)
