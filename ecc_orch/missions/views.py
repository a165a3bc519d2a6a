"""Projects and missions, in the shapes that DevFleet's tools give."""

from collections import Counter

from ecc_orch.missions.output import last_output
from ecc_orch.missions.report import report_of
from ecc_orch.missions.settings import places, takes_turns
from ecc_orch.missions.standing import error_type, label, last_error, run_id, run_status, status_of
from ecc_orch.views.workers import spending
from ecc_state import missions
from ecc_state.errors import EccError
from ecc_state.missions import Mission, Project
from ecc_state.records import Worker
from ecc_state.store import Row, Store

_RECENT = 5


def project_row(project: Project) -> Row:
    return {name: getattr(project, name) for name in ("id", "name", "path", "description", "created_at")}


def mission_row(mission: Mission) -> Row:
    return {
        "id": mission.id,
        "mission_number": mission.number,
        "title": mission.title,
        "depends_on": list(mission.depends_on),
        "auto_dispatch": mission.auto_dispatch,
    }


def dispatched(mission: Mission, worker: Worker, max_turns: int | None) -> Row:
    queued = f"It is queued, {worker.reason}. " if worker.held else ""
    ignored = max_turns and not takes_turns(worker.spec)
    return {
        "session_id": run_id(worker),
        "mission_id": mission.id,
        "status": "dispatched",
        "model": worker.spec.model or "default",
        "worker": worker.id,
        "hint": f"{queued}Follow it with get_mission_status or wait_for_mission.",
    } | ({"warning": "max_turns is not applied: only Claude Code takes it"} if ignored else {})


def _progress(mission: Mission, worker: Worker | None) -> Row:
    row = mission_row(mission) | {"status": status_of(worker), "worker": worker and worker.id}
    if worker is None:
        waits = "it starts once its dependencies have been dispatched and have completed"
        return row | {"reason": waits if mission.auto_dispatch else "it has not been dispatched"}
    return row | ({"reason": worker.reason} if worker.active and worker.reason else {})


def status(mission: Mission, worker: Worker | None) -> Row:
    row = _progress(mission, worker)
    return row | {"session": _run(worker)} if worker and row["status"] != "draft" else row


def _run(worker: Worker) -> Row:
    counts = [tokens for spent in worker.usage.values() for tokens in spent.tokens.values()]
    run = {
        "id": run_id(worker),
        "status": run_status(worker),
        "started_at": worker.started_at,
        "ended_at": None if status_of(worker) == "running" else worker.ended_at,
        "total_cost_usd": spending([worker])["costUsd"],
        "total_tokens": sum(tokens.input + tokens.output for tokens in counts) if counts else None,
        "error_type": error_type(worker),
        "last_error": last_error(worker),
        "retry_count": worker.crashes + worker.limit_waits,
    }
    return run | {"stderr_tail": last_output(worker)} if run["status"] == "failed" else run


def report(mission: Mission, worker: Worker | None) -> Row:
    if worker is None or status_of(worker) in ("draft", "running"):
        raise EccError(
            f"No report found for {label(mission)}: its status is {status_of(worker)}",
            "wait_for_mission returns it once the mission has ended",
        )
    return {"mission_id": mission.id, **report_of(worker), "created_at": worker.ended_at}


def listing(store: Store, project_id: str, wanted: str | None) -> Row:
    with store.transaction(write=False):
        project = missions.project(store, project_id)
        every, crew = missions.of_project(store, project.id), missions.crew(store, project)
    rows = []
    for mission in every:
        worker = crew.get(mission.id)
        row = _progress(mission, worker) | {"priority": mission.priority, "created_at": mission.created_at}
        if worker and (kind := error_type(worker)):
            row |= {"session_id": run_id(worker), "session_error_type": kind, "session_last_error": last_error(worker)}
        if wanted in (None, row["status"]) or (wanted == "cancelled" and row.get("session_error_type") == wanted):
            rows.append(row)
    return {"missions": rows, "count": len(rows)}


def dashboard(store: Store) -> Row:
    pairs: list[tuple[Mission, Worker | None]] = []
    with store.transaction(write=False):
        projects, at_work = missions.projects(store), missions.count_at_work(store)
        for project in projects:
            crew = missions.crew(store, project)
            pairs += [(mission, crew.get(mission.id)) for mission in missions.of_project(store, project.id)]
    runs = [(mission, worker) for mission, worker in pairs if worker and status_of(worker) != "draft"]
    runs.sort(key=lambda run: run[1].ended_at or run[1].started_at or run[1].created_at, reverse=True)
    return {
        "projects": len(projects),
        "missions": dict(Counter(status_of(worker) for _, worker in pairs)),
        "running_agents": [
            {"id": run_id(worker), "mission_id": mission.id, "title": mission.title}
            for mission, worker in runs
            if worker.state in ("starting", "running")
        ],
        "agent_slots": f"{at_work}/{places()}",
        "recent_activity": [_activity(mission, worker) for mission, worker in runs[:_RECENT]],
    }


def _activity(mission: Mission, worker: Worker) -> Row:
    return {
        "id": run_id(worker),
        "mission_id": mission.id,
        "title": mission.title,
        "status": run_status(worker),
        "ended_at": worker.ended_at,
        "total_cost_usd": spending([worker])["costUsd"],
    }
