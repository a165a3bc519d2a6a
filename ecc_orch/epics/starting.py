"""Which of an epic's tasks start, as a graph of workers that land on its branch."""

from collections import Counter

from msgspec import Struct
from msgspec.structs import replace

from ecc_orch.epics import claims, crew, ownership, tasks, work
from ecc_orch.epics.crew import Job
from ecc_orch.epics.decomposing import decompose
from ecc_orch.epics.desk import Desk
from ecc_orch.epics.digest import digest
from ecc_orch.epics.epic import Epic
from ecc_orch.epics.prose import Reference
from ecc_orch.epics.tasks import Task
from ecc_orch.epics.ticking import tick_what_has_landed
from ecc_orch.launch.accept import preview
from ecc_orch.launch.order import Order, order_from_here
from ecc_orch.plans.names import first_free
from ecc_orch.plans.plan import Loaded, checked_plan
from ecc_orch.plans.repository_defaults import RepositoryDefaults
from ecc_orch.prompts import prompt
from ecc_state.errors import EccError
from ecc_state.store import Row
from ecc_state.text import listed


class Outlook(Struct, frozen=True):
    """All that agents would be told and allowed, for the operator to see first."""

    session: str
    branch: str
    start: str  # the commit at which the branch is, or would be made
    context: str
    starting: list[Task]
    waiting: list[tuple[Task, str]]  # and why
    order: Order | None = None  # if any task starts
    defaults: RepositoryDefaults | None = None

    @property
    def settings(self) -> dict[str, str]:
        if not self.order:
            return {}
        spec = self.order.assignments()[0].spec
        shown = {"agent": spec.agent, "command": spec.command, "model": spec.model}
        shown |= {"mode": spec.mode, "permissions": spec.permissions} if spec.adapter else {}
        shown |= {"setup": spec.setup, "check": spec.check or "none"}
        return {name: value for name, value in shown.items() if value}

    @property
    def id(self) -> str:
        told = [(task.key, task.wording, task.after) for task in self.starting]
        return digest(self.branch, self.context, told, self.settings)

    def require_to_be(self, approved: str) -> None:
        if approved != self.id:
            raise EccError(
                f"the plan is no longer {approved}: the epic or the options have changed",
                f"read it, then --approve {self.id}",
            )


def open_dependencies(desk: Desk, epic: Epic) -> list[Reference]:
    """Raises if it is somebody else's."""
    ownership.require_claimable(desk, epic, claims.standing(desk.github, epic.number), take_over=False)
    return tasks.still_open(desk.github, tasks.dependencies_of(desk.github, epic))


def outlook(desk: Desk, epic: Epic, branch: str | None, base: str | None, settings: Row) -> Outlook:
    """Whatever would keep it from starting is raised here, before anything is claimed."""
    if not (found := tasks.tasks_of(desk.github, epic)):
        raise EccError(
            f"epic #{epic.number} has no tasks", f"`ecc epic decompose {epic.number} --agent claude` writes some"
        )
    branch = work.checked_branch(branch or epic.state.branch or f"epic-{epic.number}")
    if branch == desk.github.default_branch:
        raise EccError(f"will not land an epic's tasks straight on {branch}", "name another branch with --branch")
    start, jobs = work.start_of(desk.github, epic, branch, base), crew.jobs_of(desk.store, epic)
    in_hand = {job.wording for job in jobs if not job.ticked and (job.worker.standing or job.has_landed(branch))}
    candidates = [task for task in found if not task.done and task.wording not in in_hand]
    why = _held_back(desk, found, candidates, jobs)
    seen = Outlook(
        crew.session_name(epic.repo, epic.number),
        branch,
        start,
        crew.context_of(epic),
        [task for task in candidates if task.key not in why],
        [(task, why[task.key]) for task in found if task.key in why],
    )
    if not seen.starting:
        return seen
    existing = crew.workers_of(desk.store, epic)
    joins = any(worker.standing for worker in existing)
    unlanded = (job for job in jobs if job.worker.standing and not job.is_through(branch))
    names = {task.key: job.worker.name for job in unlanded for task in job.tasks_among(found) if not task.done}
    taken = {worker.name for worker in existing if joins}
    for task in seen.starting:
        names[task.key] = first_free(task.key, taken.__contains__)
        taken.add(names[task.key])
    loaded = _plan(epic, seen, names, settings)
    order = crew.without_github(order_from_here(loaded, add=joins))
    if work.require_checkout("run an epic").commit_of(start):  # a dry run fetches nothing
        preview(desk.store, replace(order, plan=replace(order.plan, base_ref=start)))
    return replace(seen, order=order, defaults=loaded.defaults)


def _held_back(desk: Desk, found: list[Task], candidates: list[Task], jobs: list[Job]) -> dict[str, str]:
    """Why, by the task's key."""
    alike = Counter(task.wording for task in found)
    twins = (task for task in found if alike[task.wording] > 1 and not task.done)
    why = {task.key: "another task reads just the same; reword one" for task in twins}
    busy = {job.key: job.worker.id for job in jobs if job.worker.active and not job.tasks_among(found)}
    for task in candidates:
        if task.unknown:
            why[task.key] = "there is no such issue, or the token cannot see it"
        elif task.key in busy:
            why[task.key] = f"{busy[task.key]} is still at it as it read before"
        elif needs := tasks.still_open(desk.github, list(task.needs)):
            why[task.key] = f"it needs {listed(list(map(str, needs)))}"
    titles = {task.key: task.title for task in found}
    while more := {task.key: one for task in candidates for one in task.after if one in why and task.key not in why}:
        why |= {key: f'it comes after "{titles[one]}"' for key, one in more.items()}
    return why


def _plan(epic: Epic, seen: Outlook, names: dict[str, str], settings: Row) -> Loaded:
    """Only `task` comes from the issue, and a task is never run. `names` are the workers', by the task's key."""
    listed_workers = [
        {
            "name": names[task.key],
            "task": prompt(
                "epic-task", title=task.full_title, detail=task.detail, number=epic.number, context=seen.context
            ).replace("\0", ""),
            "dependsOn": [names[key] for key in task.after if key in names],
        }
        for task in seen.starting
    ]
    fixed = {"sessionName": seen.session, "baseRef": f"refs/heads/{seen.branch}", "autoMerge": True, "tries": 1}
    return checked_plan(
        {key: value for key, value in settings.items() if value is not None} | fixed | {"workers": listed_workers},
        f"epic #{epic.number}",
        fallback_agent="claude",
    )


def begin(desk: Desk, number: int, seen: Outlook, check: str | None) -> None:
    """All that comes before the launch."""
    epic = ownership.claim(desk, number, {"branch": seen.branch})
    desk.record(epic, session=seen.session, **({"check": check} if check is not None else {}))
    git = work.require_checkout("run an epic")
    if not git.commit_of(f"refs/heads/{seen.branch}"):
        git.run("branch", "--no-track", "--", seen.branch, seen.start)
    tick_what_has_landed(desk, number)
    epic, _ = decompose(desk, number)
    if seen.order:
        jobs = {
            seen.order.uid(position): {"key": task.key, "title": task.full_title, "wording": task.wording}
            for position, task in enumerate(seen.starting, 1)
        }
        crew.note_jobs(desk.store, epic, desk.github.api, jobs)
