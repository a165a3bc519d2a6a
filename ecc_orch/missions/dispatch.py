"""Giving missions their workers.

A mission that starts by itself has a queued worker as soon as all its dependencies have workers. They are launched in
the same order as whatever brought that about, so the chain is recorded whole or not at all, and needs only the
supervisor from then on.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from msgspec.structs import replace

from ecc_orch import requests
from ecc_orch.launch.order import order_from_here
from ecc_orch.missions import drafts, projects, settings
from ecc_orch.missions.standing import error_type, is_under_way, label, status_of
from ecc_orch.plans.names import first_free, name_for_task
from ecc_orch.plans.plan import Loaded, assignments, checked_plan
from ecc_orch.rules.graph import is_due_down
from ecc_orch.supervisor import client
from ecc_state import missions, workers
from ecc_state.errors import EccError
from ecc_state.files import locked
from ecc_state.home import private_dir
from ecc_state.missions import Mission, Project
from ecc_state.records import Request, Worker
from ecc_state.store import Store


@contextmanager
def _alone(store: Store, project_id: str) -> Iterator[Project]:
    """One change to a project at a time, however many servers there are."""
    project = missions.project(store, project_id)
    with locked(private_dir("missions", project.id)):
        yield project


def create(store: Store, project_id: str, wish: drafts.Wish) -> Mission:
    with _alone(store, project_id) as project:
        mission = drafts.draft(project, missions.of_project(store, project.id), wish)
        if mission.auto_dispatch and set(mission.depends_on) <= missions.crew(store, project).keys():
            _launch(store, project, mission, None, None)  # which records it
        else:
            missions.add(store, mission)
    return mission


def dispatch(store: Store, mission: Mission, model: str, max_turns: int | None) -> Worker:
    chosen = settings.checked_model(model)
    with _alone(store, mission.project_id) as project:
        client.freshen(store)
        worker = missions.worker_of(store, mission)
        if worker and is_under_way(worker):
            how = "is running already" if status_of(worker) == "running" else f"is queued already, {worker.reason}"
            raise EccError(f"cannot dispatch {label(mission)}: it {how}", "see wait_for_mission and cancel_mission")
        if worker:  # one that has just landed is on its way down
            (worker,) = requests.as_they_settle(
                store, [worker], lambda one: not (one.request or is_due_down(one)), client.sync
            )
        if worker and worker.standing:
            return _restart(store, project, mission, worker, chosen, max_turns)
        launched = _launch(store, project, mission, chosen, max_turns)
        if worker:
            _hand_on_dependents(store, project, worker, launched)
        return launched


def cancel(store: Store, mission: Mission) -> Worker:
    """Its worktree and branch stay as they are."""
    client.freshen(store)
    with store.transaction():
        worker = missions.worker_of(store, mission)
        if not (worker and is_under_way(worker)):
            raise EccError(f"cannot cancel {label(mission)}: it is not running; its status is {status_of(worker)}")
        requests.ask(store, [worker], "stop")
    worker = _answered(store, worker, "stop")
    if error_type(worker) != "cancelled":
        raise EccError(f"cannot cancel {label(mission)}: it had just ended", "see get_mission_status")
    return worker


def _launch(store: Store, project: Project, first: Mission, model: str | None, max_turns: int | None) -> Worker:
    crew, every = missions.crew(store, project), missions.of_project(store, project.id)
    for other in (other for other in every if other.id in first.depends_on and other.id not in crew):
        raise EccError(
            f"cannot dispatch {label(first)}: it depends on {label(other)}, which has not been dispatched",
            f"dispatch {other.id} first",
        )
    existing = {worker.name for worker in workers.of_session(store, project.session)}
    names = {mission_id: worker.name for mission_id, worker in crew.items()}
    chain: dict[str, Mission] = {}
    for mission in (first, *every):  # in this order, each comes after its dependencies
        follows = mission.auto_dispatch and mission.id not in names and all(one in names for one in mission.depends_on)
        if follows or mission is first:
            name = first_free(f"{mission.number}-{name_for_task(mission.title)}", existing.__contains__)
            names[mission.id], chain[name] = name, mission
    tasks = [_task(mission, names) for mission in chain.values()]
    tasks[0]["model"] = model or first.model
    loaded = _plan(project, tasks)
    projects.require_branch(project)
    order = replace(order_from_here(loaded, add=bool(existing)), missions=chain, mission_places=settings.places())
    if max_turns:
        spec = order.assignments()[0].spec
        loaded.plan.workers[0].agent_args = list(settings.with_turns(spec, spec, max_turns))
    return workers.get(store, client.launch(order).uids[0])


def _task(mission: Mission, names: dict[str, str]) -> dict[str, Any]:
    after = [names[other] for other in mission.depends_on]
    return {"name": names[mission.id], "task": drafts.task_of(mission), "dependsOn": after, "model": mission.model}


def _plan(project: Project, tasks: list[dict[str, Any]]) -> Loaded:
    top = {"sessionName": project.session, "repoRoot": project.path, **settings.FIXED}
    loaded = checked_plan(top | {"workers": tasks}, "the mission", fallback_agent="claude")
    settings.require_approved(loaded)
    loaded.plan.auto_merge = loaded.plan.auto_merge or True  # .ecc.toml may ask for a squash
    return loaded


def _restart(
    store: Store, project: Project, mission: Mission, worker: Worker, model: str | None, max_turns: int | None
) -> Worker:
    """In its worktree and conversation, so that it goes on from what it had done."""
    spec = worker.spec
    assert spec.mission
    # The last dispatch's model and turns have replaced the project's own in the spec.
    loaded = _plan(project, [_task(replace(mission, depends_on=()), {mission.id: worker.name})])
    usual = assignments(loaded.plan, loaded.agents)[0].spec
    usual = usual if usual.agent == spec.agent else spec
    again = replace(
        spec,
        model=model or mission.model or usual.model,
        agent_args=settings.with_turns(spec, usual, max_turns),
        mission=replace(spec.mission, places=settings.places()),
    )
    with store.transaction():
        workers.change(store, worker.uid, None, {"spec": again, "down_when_done": True})
        requests.ask(store, [worker], "restart")
    return _answered(store, worker, "restart")


def _answered(store: Store, worker: Worker, request: Request) -> Worker:
    answered = requests.await_answers(store, [worker], client.sync)
    requests.require_met(answered, request)
    return answered[0]


def _hand_on_dependents(store: Store, project: Project, old: Worker, new: Worker) -> None:
    """Those that have not started would otherwise wait for ever for a worker that was torn down."""
    with store.transaction():
        for other in missions.crew(store, project).values():
            if other.tree == "absent" and old.uid in other.spec.depends_on:
                after = tuple(new.uid if uid == old.uid else uid for uid in other.spec.depends_on)
                workers.change(store, other.uid, "relinked", {"spec": replace(other.spec, depends_on=after)})
    client.sync()
