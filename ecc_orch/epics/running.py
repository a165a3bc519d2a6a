"""An epic's tasks as a graph of workers that land on its branch, and ticking off those that have."""

import os
from collections.abc import Callable
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from ecc_orch.epics import claims, ownership, prose, records, tasks, work
from ecc_orch.epics.decomposing import decompose
from ecc_orch.epics.desk import Change, Desk, digest
from ecc_orch.epics.epic import Epic
from ecc_orch.epics.tasks import Task
from ecc_orch.plans.names import slugify
from ecc_orch.plans.plan import Loaded, checked_plan
from ecc_orch.prompts import prompt
from ecc_orch.requests import changes
from ecc_orch.rules.progress import anything_can_go_on
from ecc_orch.supervisor import client
from ecc_state import workers
from ecc_state.errors import CouldNotLook, EccError
from ecc_state.records import Worker
from ecc_state.store import Store
from ecc_state.text import listed, shorten

_CONTEXT_LENGTH = 10_000


class Outlook(Struct, frozen=True):
    """All that agents would be told, for the operator to see first."""

    session: str
    branch: str
    context: str
    starting: list[Task]
    waiting: dict[str, str]  # why, by title
    joins: bool  # a session that is up

    @property
    def id(self) -> str:
        told = [(task.key, task.title, task.detail, task.after) for task in self.starting]
        return digest(self.branch, self.context, told)


def session_name(repo: str, number: int) -> str:
    return f"{slugify(repo.partition('/')[2], 'repo')[:40].rstrip('-')}-epic-{number}"


def context_of(epic: Epic) -> str:
    return shorten(f"{epic.issue.title}\n\n{prose.visible(epic.text)}".strip(), _CONTEXT_LENGTH)


def workers_of(store: Store, epic: Epic) -> list[Worker]:
    session = records.local_facts(store, epic.repo, epic.number).get("session")
    return workers.of_session(store, session) if session else []


def outlook(desk: Desk, epic: Epic, found: list[Task], branch: str | None) -> Outlook:
    branch = work.checked_branch(branch or epic.state.branch or f"epic-{epic.number}")
    if branch == desk.github.default_branch:
        raise EccError(f"will not land an epic's tasks straight on {branch}", "name another branch with --branch")
    existing = workers_of(desk.store, epic)
    joins = any(worker.standing for worker in existing)
    taken = {worker.name for worker in existing if joins or has_landed(worker, branch)}
    candidates = {task.key: task for task in found if not task.done and task.key not in taken}
    why = {
        key: f"it needs {listed(list(map(str, needs)))}"
        for key, task in candidates.items()
        if (needs := tasks.still_open(desk.github, list(task.needs)))
    }
    while more := {key: one for key, task in candidates.items() for one in task.after if one in why and key not in why}:
        why |= {key: f'it comes after "{candidates[one].title}"' for key, one in more.items()}
    starting = [task for key, task in candidates.items() if key not in why]
    waiting = {candidates[key].title: reason for key, reason in why.items()}
    return Outlook(session_name(epic.repo, epic.number), branch, context_of(epic), starting, waiting, joins)


def plan_for(desk: Desk, epic: Epic, seen: Outlook, settings: dict[str, Any]) -> Loaded:
    """Only `task` comes from the issue, and a task is never run."""
    unlanded = {one.name for one in workers_of(desk.store, epic) if seen.joins and not has_landed(one, seen.branch)}
    known = unlanded | {task.key for task in seen.starting}
    listed_workers = [
        {
            "name": task.key,
            "task": prompt(
                "epic-task", title=task.title, detail=task.detail, number=epic.number, context=seen.context
            ).replace("\0", ""),
            "dependsOn": [key for key in task.after if key in known],
        }
        for task in seen.starting
    ]
    fixed = {"sessionName": seen.session, "baseRef": f"refs/heads/{seen.branch}", "autoMerge": True, "tries": 1}
    return checked_plan(
        {key: value for key, value in settings.items() if value is not None} | fixed | {"workers": listed_workers},
        f"epic #{epic.number}",
        fallback_agent="claude",
    )


def make_branch(desk: Desk, epic: Epic, branch: str, base: str | None) -> None:
    """One that is on GitHub already, as after a take-over, is carried on."""
    git = work.require_checkout("run an epic")
    if git.commit_of(f"refs/heads/{branch}"):
        return
    if start := claims.branch_head(desk.github, branch):
        work.have_commit(git, epic, start)
    elif not (start := git.commit_of(base or "HEAD")):
        raise EccError(f'there is no commit "{base or "HEAD"}" to start {branch} from', "correct --base")
    git.run("branch", "--no-track", "--", branch, start)


def has_landed(worker: Worker, branch: str | None) -> bool:
    return bool(worker.merged) and worker.state == "completed" and worker.target == f"refs/heads/{branch}"


def tick_what_has_landed(desk: Desk, number: int) -> Epic:
    """One change for each task. Only while the claim is held here."""
    epic = desk.read_open(number)
    ticked = records.local_facts(desk.store, epic.repo, number).get("ticked", [])
    landed = [
        one for one in workers_of(desk.store, epic) if has_landed(one, epic.state.branch) and one.uid not in ticked
    ]
    if not landed or desk.github.read_only:
        return epic
    if not (standing := claims.standing(desk.github, number)).held_here:
        raise EccError(f"epic #{number} is no longer claimed here, but by {standing.claim.owner or 'nobody'}")
    for worker in landed:
        found = tasks.tasks_of(desk.github, epic)
        epic = desk.change(epic, "tick", _tick(epic, found, worker))
        # Noted here, so that a box which somebody has since unticked stays so.
        desk.record(epic, ticked=(ticked := [*ticked, worker.uid]))
        epic = desk.read_open(number)
    records.record_tasks(desk.store, epic, tasks.tasks_of(desk.github, epic))
    return epic


def _tick(epic: Epic, found: list[Task], worker: Worker) -> Change:
    task = next((task for task in found if task.key == worker.name and not task.done), None)
    if task is None:
        return Change("task landed")
    keys = {"tasks": tasks.in_block([replace(one, done=True) if one is task else one for one in found])}
    facts = {
        "Task": task.title,
        "Commit": worker.landings[-1].commit if worker.landings else "none; it changed nothing",
    }
    if task.item:
        return Change("task landed", keys, {}, facts, prose.ticked(epic.body, task.item))
    return Change("task landed", keys, {"landed": [*epic.state.ecc.landed, task.key]}, facts)


def begin(desk: Desk, number: int, seen: Outlook, base: str | None, check: str | None) -> None:
    """All that comes before the launch."""
    epic = ownership.claim(desk, number, {"branch": seen.branch})
    desk.record(epic, session=seen.session, **({"check": check} if check is not None else {}))
    make_branch(desk, epic, seen.branch, base)
    tick_what_has_landed(desk, number)
    decompose(desk, number)


def follow(desk: Desk, number: int, tell: Callable[[Worker], None]) -> Epic:
    """Until no worker can go on unaided."""
    epic = desk.read(number)
    desk.record(epic)
    told = {one.uid for one in workers_of(desk.store, epic) if has_landed(one, epic.state.branch)}
    client.share_github_access(os.environ)
    for _ in changes(desk.store, client.sync):
        if not _goes_on(desk.store, epic):
            client.freshen(desk.store)  # what has just ended may let another start
        going_on = _goes_on(desk.store, epic)
        news = [
            one for one in workers_of(desk.store, epic) if has_landed(one, epic.state.branch) and one.uid not in told
        ]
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
    return epic


def _goes_on(store: Store, epic: Epic) -> bool:
    return anything_can_go_on(workers_of(store, epic), workers.standing(store))
