"""Projects and their missions: what is wanted. How far a mission has come is known only to its worker."""

import msgspec
from msgspec import Struct

from ecc_state import workers
from ecc_state.errors import EccError
from ecc_state.records import Worker
from ecc_state.sql import missions as sql
from ecc_state.store import Store


class Project(Struct, frozen=True, kw_only=True):
    id: str
    name: str
    path: str
    description: str
    session: str  # the one that its missions' workers join
    created_at: str


class Mission(Struct, frozen=True, kw_only=True):
    id: str
    project_id: str
    number: int
    title: str
    task: str
    depends_on: tuple[str, ...]  # ids of missions that were made before it, so there can be no circle
    auto_dispatch: bool
    priority: int
    model: str | None
    created_at: str


def add_project(store: Store, project: Project) -> None:
    store.execute(sql.INSERT_PROJECT, **msgspec.structs.asdict(project))


def projects(store: Store) -> list[Project]:
    """Newest first."""
    return msgspec.convert(store.rows(sql.PROJECTS), list[Project])


def project(store: Store, project_id: str) -> Project:
    if row := store.row(sql.PROJECT, id=project_id):
        return msgspec.convert(row, Project)
    raise EccError(f"Project {project_id} not found", "list_projects shows them")


def add(store: Store, mission: Mission) -> None:
    record = msgspec.json.encode(mission).decode()
    store.execute(sql.INSERT, id=mission.id, project_id=mission.project_id, number=mission.number, record=record)


def get(store: Store, mission_id: str) -> Mission:
    if row := store.row(sql.BY_ID, id=mission_id):
        return msgspec.json.decode(row["record"], type=Mission)
    raise EccError(f"Mission {mission_id} not found", "list_missions shows those of a project")


def of_project(store: Store, project_id: str) -> list[Mission]:
    return [msgspec.json.decode(row["record"], type=Mission) for row in store.rows(sql.OF_PROJECT, project=project_id)]


def crew(store: Store, of: Project) -> dict[str, Worker]:
    """The newest worker of each mission that has been dispatched, by the mission's id."""
    found = (workers.get(store, row["uid"]) for row in store.rows(sql.WORKERS, session=of.session))
    return {worker.spec.mission.id: worker for worker in found if worker.spec.mission}


def worker_of(store: Store, mission: Mission) -> Worker | None:
    rows = store.rows(sql.WORKERS_OF_ONE, session=project(store, mission.project_id).session, id=mission.id)
    return workers.get(store, rows[-1]["uid"]) if rows else None


def count_at_work(store: Store) -> int:
    """Starting or running, over all projects."""
    return int(store.value(sql.AT_WORK))


def count_ahead(store: Store, worker: Worker, priority: int) -> int:
    """Those that need only a place, and get one before this worker: highest priority first, then oldest."""
    return int(store.value(sql.AHEAD, priority=priority, created_at=worker.created_at, position=worker.position))
