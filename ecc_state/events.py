"""The append-only event log."""

import json

from ecc_state.clock import now_iso
from ecc_state.sql import events as sql
from ecc_state.store import Row, Store


def append(store: Store, kind: str, session: str | None, worker: str | None, detail: Row) -> None:
    store.execute(sql.APPEND, at=now_iso(), kind=kind, session_id=session, worker_id=worker, detail=json.dumps(detail))


def newest(
    store: Store, *, session: str | None = None, worker: str | None = None, after: int = 0, limit: int = -1
) -> list[Row]:
    """The last `limit` events, oldest first."""
    statement = sql.NEWEST_OF_WORKER if worker else sql.NEWEST_OF_SESSION if session else sql.NEWEST
    return [
        {
            "seq": row["seq"],
            "at": row["at"],
            "kind": row["kind"],
            "session": row["session_id"],
            "worker": row["worker_id"],
            "detail": json.loads(row["detail"]),
        }
        for row in reversed(store.rows(statement, subject=worker or session, after=after, limit=limit))
    ]


def last_seq(store: Store) -> int:
    """Grows whenever any worker changes."""
    return int(store.value(sql.LAST_SEQ))
