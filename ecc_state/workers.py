"""Reading and changing workers. Every change passes through `change`, which also logs it."""

from collections.abc import Mapping
from typing import Any

import msgspec

from ecc_state import events, governance
from ecc_state.clock import now_iso
from ecc_state.records import TRANSITIONS, Worker
from ecc_state.sessions import ADAPTER
from ecc_state.sql import workers as sql
from ecc_state.sql.sessions import UPSERT as UPSERT_SESSION
from ecc_state.store import Row, Store

_JSON_COLUMNS = (
    "spec",
    "report",
    "refusal",
    "inbox",
    "usage",
    "merge_order",
    "landings",
    "conflicts",
    "pipeline",
    "remote",
)


def _load(store: Store, statement: str, **values: object) -> list[Worker]:
    rows = store.rows(statement, **values)
    for row in rows:
        row.update({name: msgspec.json.decode(row[name]) for name in _JSON_COLUMNS if row[name]})
    return msgspec.convert(rows, list[Worker], strict=False)


def _columns(worker: Worker) -> Row:
    row = msgspec.structs.asdict(worker)
    return row | {name: msgspec.json.encode(row[name]).decode() for name in _JSON_COLUMNS if row[name] is not None}


def find(store: Store, uid: str) -> Worker | None:
    return next(iter(_load(store, sql.BY_UID, uid=uid)), None)


def get(store: Store, uid: str) -> Worker:
    (worker,) = _load(store, sql.BY_UID, uid=uid)
    return worker


def with_id(store: Store, worker_id: str) -> list[Worker]:
    """Every run of one worker, oldest first."""
    return _load(store, sql.BY_ID, id=worker_id)


def named(store: Store, name: str) -> list[Worker]:
    return _load(store, sql.BY_NAME, name=name)


def of_session(store: Store, session: str) -> list[Worker]:
    return _load(store, sql.OF_SESSION, session=session)


def standing(store: Store) -> list[Worker]:
    return _load(store, sql.STANDING)


def watched(store: Store) -> list[Worker]:
    """Standing, or with a request outstanding."""
    return _load(store, sql.WATCHED)


def unfinished(store: Store) -> list[Worker]:
    """Queued, or with a program that is alive, or with a request outstanding."""
    return _load(store, sql.UNFINISHED)


def waiting(store: Store) -> list[Worker]:
    """For their turn to start, or to be merged."""
    return _load(store, sql.WAITING)


def to_merge(store: Store, git_dir: str) -> list[Worker]:
    return _load(store, sql.TO_MERGE, git_dir=git_dir)


def dependencies(store: Store, worker: Worker) -> list[Worker]:
    return [get(store, uid) for uid in worker.spec.depends_on]


def crowd(store: Store, session: str) -> Row:
    """How many are starting or running: `in_session` and `on_machine`."""
    return store.rows(sql.CROWD, session=session)[0]


def with_transcripts_or_setups(store: Store) -> list[Worker]:
    """The unfinished ones that the health pass has anything to say about."""
    return _load(store, sql.TO_EXAMINE)


def any_unfinished(store: Store) -> bool:
    return bool(store.value(sql.ANY_UNFINISHED))


def torn_down(store: Store) -> list[Worker]:
    return _load(store, sql.TORN_DOWN)


def every(store: Store) -> list[Worker]:
    return _load(store, sql.EVERY)


def ports_held(store: Store) -> set[int]:
    return {row["port"] for row in store.rows(sql.PORTS_HELD)}


def _supersede(store: Store, session: str) -> None:
    """The workers of a session's earlier runs stay in the store, and can still be restored."""
    store.execute(sql.SUPERSEDE_SESSION, session=session)


def add(store: Store, launched: list[Worker]) -> None:
    session = launched[0].session_id
    with store.transaction():
        for worker in launched:
            store.execute(sql.INSERT, **_columns(worker))
            events.append(store, "queued", session, worker.id, {"branch": worker.branch, "worktree": worker.worktree})
        store.execute(sql.SETTLE_SESSION, session=session, now=now_iso())


def change(store: Store, uid: str, event: str | None, changes: Mapping[str, Any]) -> Worker:
    """Apply `changes`, their event and the session's new state in one transaction. Mere bookkeeping has no event."""
    with store.transaction():
        before = get(store, uid)
        after = msgspec.structs.replace(before, **changes)
        if after.state != before.state and after.state not in TRANSITIONS[before.state]:
            raise ValueError(f"{before.id} cannot go from {before.state} to {after.state}")
        if after.current and not before.current:
            store.execute(sql.SUPERSEDE_ID, worker=after.id)
        store.execute(sql.UPDATE, **_columns(after))
        detail = {name: value for name, value in changes.items() if value != getattr(before, name)}
        if "pipeline" in detail and after.pipeline:  # all of it, at every step, would swell the log
            detail["pipeline"] = {"stage": after.pipeline.stage, "complaint": after.pipeline.complaint}
        if "remote" in detail and after.remote:
            detail["remote"] = {"host": after.remote.host, "snapshot": after.remote.snapshot}
        if event:
            events.append(store, event, after.session_id, after.id, msgspec.to_builtins(detail))
        governance.follow(store, before, after)
        if (after.state, after.current) != (before.state, before.current):
            store.execute(sql.SETTLE_SESSION, session=after.session_id, now=now_iso())
        return after


def record_launch(store: Store, launched: list[Worker]) -> None:
    first = launched[0]
    agents = {worker.spec.agent or "command" for worker in launched}
    with store.transaction():
        store.execute(
            UPSERT_SESSION,
            id=first.session_id,
            adapter_id=ADAPTER,
            harness=agents.pop() if len(agents) == 1 else "mixed",
            state="active",
            repo_root=first.repo,
            started_at=first.created_at,
            ended_at=None,
            snapshot="{}",  # the workers have their own table, and are filled in when read
        )
        events.append(store, "launched", first.session_id, None, {"workers": len(launched), "base": first.base})
        _supersede(store, first.session_id)
        add(store, launched)
