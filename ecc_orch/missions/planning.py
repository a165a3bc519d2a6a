"""Having an agent split a request into missions, through the pipeline behind `ecc multi plan`."""

from graphlib import TopologicalSorter
from threading import Event

from ecc_orch import requests
from ecc_orch.missions import drafts, projects, settings
from ecc_orch.missions.waiting import MAX_SECONDS, changes
from ecc_orch.pipelines.plan_file import load_graph
from ecc_orch.pipelines.start import pipeline_order
from ecc_orch.plans.names import name_for_task
from ecc_orch.plans.plan import Task
from ecc_orch.prompts import prompt
from ecc_orch.redaction import redact_lightly
from ecc_orch.supervisor import client
from ecc_state import missions, workers
from ecc_state.errors import EccError
from ecc_state.missions import Mission, Project
from ecc_state.store import Store
from ecc_state.text import shorten

MAX_REQUEST_LENGTH = 9_000  # with our own words it must fit in a pipeline's description


def plan(store: Store, request: str, path: str, abandoned: Event) -> tuple[Project, list[Mission]]:
    """It starts no mission: those that start by themselves all depend on one that does not."""
    if not request.strip():
        raise EccError("the prompt is empty", "say what is to be built")
    folder = projects.repository_at(path, name_for_task(redact_lightly(request)), unused=True)
    project = projects.new(folder.name, folder, request.strip())
    tasks = {str(task.name): task for task in _ask(store, project, request, abandoned)}
    planned: dict[str, Mission] = {}
    for name in _in_order(tasks):
        title, _, detail = tasks[name].task.partition("\n")
        after = [planned[str(other)].id for other in tasks[name].depends_on]
        wish = drafts.Wish(
            title=shorten(title, 500), prompt=detail.strip() or title, depends_on=after, auto_dispatch=bool(after)
        )
        planned[name] = drafts.draft(project, list(planned.values()), wish)
    with store.transaction():
        missions.add_project(store, project)
        for mission in planned.values():
            missions.add(store, mission)
    return project, list(planned.values())


def _in_order(tasks: dict[str, Task]) -> list[str]:
    return list(TopologicalSorter({name: map(str, task.depends_on) for name, task in tasks.items()}).static_order())


def _ask(store: Store, project: Project, request: str, abandoned: Event) -> list[Task]:
    order, loaded = pipeline_order("multi-plan", prompt("missions-plan", request=request), {"repoRoot": project.path})
    settings.require_approved(loaded)
    order.plan.session_name = f"{project.session}-plan"
    (uid,) = client.launch(order).uids
    for _ in changes(store, MAX_SECONDS, abandoned):
        worker = workers.get(store, uid)
        if worker.state == "completed":
            return load_graph(worker).plan.workers
        if not worker.active or worker.attention:
            break
    if worker.active:  # nobody would read its plan
        requests.ask(store, [worker], "stop")
        client.sync()
    raise EccError(f"the agent made no plan: {worker.reason or 'it did not finish'}", f"see `ecc logs {worker.id}`")
