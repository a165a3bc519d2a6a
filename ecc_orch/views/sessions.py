"""Sessions as `ecc sessions` shows them."""

from typing import TYPE_CHECKING

from ecc_state import sessions
from ecc_state.errors import EccError
from ecc_state.store import Row, Store

if TYPE_CHECKING:
    from ecc_state.records import Worker


def with_workers(store: Store, session: Row, with_snapshot: bool = True) -> Row:
    """Adds `workerCount`. A session that ecc launched gets a snapshot of its workers as they are now."""
    if recorded := _recorded_workers(store, session["id"]):
        from ecc_orch.views.orchestration import of_workers
        from ecc_orch.views.workers import spending

        snapshot = of_workers(recorded) if with_snapshot else None
        return session | {"snapshot": snapshot} | spending(recorded) | {"workerCount": len(recorded)}
    return session | {"workerCount": len(_workers_in(session))}


def _recorded_workers(store: Store, session: str) -> list["Worker"]:
    if not sessions.has_workers(store):
        return []
    from ecc_state import workers

    return workers.of_session(store, session)


def _workers_in(session: Row) -> list[object]:
    listed = session["snapshot"].get("workers") if isinstance(session["snapshot"], dict) else None
    return listed if isinstance(listed, list) else []


def listing(store: Store, limit: int) -> Row:
    with store.transaction(write=False):
        found = [with_workers(store, session) for session in sessions.recent(store, limit)]
        return {"totalCount": sessions.count(store), "sessions": found}


def detail(store: Store, name: str) -> Row:
    from ecc_orch.lookup import find_session

    with store.transaction(write=False):
        session = sessions.get(store, find_session(store, name) or name)
        if session is None:
            raise EccError(f"Session not found: {name}", "`ecc sessions` lists them")
        session = with_workers(store, session)
        return {
            "session": session,
            "workers": _workers_in(session),
            "skillRuns": sessions.skill_runs(store, session["id"]),
            "decisions": sessions.decisions(store, session["id"]),
        }
