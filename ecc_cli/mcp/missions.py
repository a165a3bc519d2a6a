"""DevFleet's eleven tools."""

from threading import Event
from typing import Annotated, Literal

from msgspec import Meta

from ecc_cli.mcp.tool import Tool
from ecc_orch.missions import dispatch, planning, projects, views, waiting
from ecc_orch.missions.drafts import Wish
from ecc_orch.missions.standing import run_id
from ecc_orch.supervisor import client
from ecc_state import missions
from ecc_state.store import Row, Store

Folder = Annotated[
    str, Meta(max_length=4096, description="Absolute path of a git repository, or of a new or empty folder.")
]
Model = Annotated[str, Meta(description="The agent's model. By default the project's, or the agent's own.")]
Id = Annotated[str, Meta(max_length=100)]
Name = Annotated[str, Meta(max_length=500)]


class PlanProject(Tool):
    """Have an agent split a request into a project of chained missions. It can take minutes. Nothing starts until you
    dispatch the missions that have no dependencies; the others then follow by themselves."""

    prompt: Annotated[str, Meta(max_length=planning.MAX_REQUEST_LENGTH, description="What is to be built.")]
    project_path: Folder = ""

    def run(self, abandoned: Event) -> Row:
        with Store.open() as store:
            project, planned = planning.plan(store, self.prompt, self.project_path, abandoned)
        first = ", ".join(mission.id for mission in planned if not mission.auto_dispatch)
        return {
            "project_id": project.id,
            "project_name": project.name,
            "project_path": project.path,
            "missions": [views.mission_row(mission) | {"number": mission.number} for mission in planned],
            "hint": f"Nothing has started. Call dispatch_mission for {first}; the rest follow by themselves.",
        }


class CreateProject(Tool):
    """Create a project, to which missions can then be added."""

    name: Name
    path: Folder = ""
    description: Annotated[str, Meta(max_length=10_000, description="Every mission's agent is told this.")] = ""

    def run(self, abandoned: Event) -> Row:
        with Store.open() as store:
            project = projects.create(store, self.name, self.path, self.description)
        return views.project_row(project) | {"project_id": project.id}


class CreateMission(Tool):
    """Add a mission to a project: one task for one agent, in a git worktree of its own."""

    project_id: Id
    title: Name
    prompt: Annotated[str, Meta(description="The task, for an agent that has read nothing else.")]
    acceptance_criteria: str = ""
    depends_on: Annotated[tuple[Id, ...], Meta(description="Ids of missions whose work and reports it needs.")] = ()
    auto_dispatch: Annotated[
        bool, Meta(description="Start by itself once its dependencies have completed; with none, at once.")
    ] = False
    priority: Annotated[int, Meta(ge=0, le=2, description="0 normal, 1 high, 2 critical.")] = 0
    model: Model = ""

    def run(self, abandoned: Event) -> Row:
        wish = Wish(**{name: getattr(self, name) for name in Wish.__struct_fields__})
        with Store.open() as store:
            mission = dispatch.create(store, self.project_id, wish)
        return views.mission_row(mission) | {"project_id": mission.project_id}


class DispatchMission(Tool):
    """Start a mission, and return at once. It is queued while its dependencies run or all places are taken. When it
    completes it is merged into the project's branch. One that failed or was cancelled goes on from its kept work."""

    mission_id: Id
    model: Model = ""
    max_turns: Annotated[int, Meta(ge=1, le=10**6)] | None = None

    def run(self, abandoned: Event) -> Row:
        with Store.open() as store:
            mission = missions.get(store, self.mission_id)
            worker = dispatch.dispatch(store, mission, self.model, self.max_turns)
        return views.dispatched(mission, worker, self.max_turns)


class GetMissionStatus(Tool):
    """A mission's status (draft, running, completed or failed), and its latest run."""

    reads_only = True
    mission_id: Id

    def run(self, abandoned: Event) -> Row:
        with Store.open() as store:
            mission = missions.get(store, self.mission_id)
            client.freshen(store)
            return views.status(mission, missions.worker_of(store, mission))


class GetReport(Tool):
    """The structured report of a mission that has ended, also if it failed or was cancelled."""

    reads_only = True
    mission_id: Id

    def run(self, abandoned: Event) -> Row:
        with Store.open() as store:
            mission = missions.get(store, self.mission_id)
            client.freshen(store)
            return views.report(mission, missions.worker_of(store, mission))


class WaitForMission(Tool):
    """Wait until a mission has ended, and return its status and report. It returns early, with a reason, if the
    mission cannot go on unaided."""

    reads_only = True
    mission_id: Id
    timeout_seconds: Annotated[float, Meta(ge=0, description=f"At most {waiting.MAX_SECONDS}.")] = 600

    def run(self, abandoned: Event) -> Row:
        with Store.open() as store:
            return waiting.wait(store, missions.get(store, self.mission_id), self.timeout_seconds, abandoned)


class CancelMission(Tool):
    """Stop a mission that is running or queued. Its work is kept, and it can be dispatched again."""

    mission_id: Id

    def run(self, abandoned: Event) -> Row:
        with Store.open() as store:
            worker = dispatch.cancel(store, missions.get(store, self.mission_id))
        return {"mission_id": self.mission_id, "session_id": run_id(worker), "status": "cancelled"}


class ListProjects(Tool):
    """All projects, newest first."""

    reads_only = True

    def run(self, abandoned: Event) -> Row:
        with Store.open() as store:
            found = missions.projects(store)
        return {"projects": list(map(views.project_row, found)), "count": len(found)}


class ListMissions(Tool):
    """A project's missions, by number."""

    reads_only = True
    project_id: Id
    status: Literal["draft", "running", "completed", "failed", "cancelled"] | None = None

    def run(self, abandoned: Event) -> Row:
        with Store.open() as store:
            client.freshen(store)
            return views.listing(store, self.project_id, self.status)


class GetDashboard(Tool):
    """Over all projects: missions by status, running agents, free places and recent activity."""

    reads_only = True

    def run(self, abandoned: Event) -> Row:
        with Store.open() as store:
            client.freshen(store)
            return views.dashboard(store)


TOOLS: tuple[type[Tool], ...] = (
    PlanProject,
    CreateProject,
    CreateMission,
    DispatchMission,
    GetMissionStatus,
    GetReport,
    WaitForMission,
    CancelMission,
    ListProjects,
    ListMissions,
    GetDashboard,
)
