"""Sessions, in the shape that ECC's `sessions --json` has."""

from ecc_state.sql import sessions as sql
from ecc_state.store import Row, Store, as_document

ADAPTER = "dmux-tmux"


def get(store: Store, session: str) -> Row | None:
    row = store.row(sql.BY_ID, id=session)
    return row and as_document(row, ["snapshot"])


def recent(store: Store, limit: int) -> list[Row]:
    return [as_document(row, ["snapshot"]) for row in store.rows(sql.RECENT, limit=limit)]


def count(store: Store) -> int:
    return int(store.value(sql.COUNT))


def active(store: Store, limit: int) -> list[Row]:
    return [as_document(row, ["snapshot"]) for row in store.rows(sql.ACTIVE, limit=limit)]


def count_active(store: Store) -> int:
    return int(store.value(sql.COUNT_ACTIVE))


def skill_runs(store: Store, session: str) -> list[Row]:
    return [as_document(row) for row in store.rows(sql.SKILL_RUNS, id=session)]


def skill_runs_of_workers(store: Store) -> list[Row]:
    return [as_document(row) for row in store.rows(sql.SKILL_RUNS_OF_WORKERS)]


def record_skill_run(store: Store, columns: Row) -> None:
    store.execute(sql.UPSERT_SKILL_RUN, **columns)


def decisions(store: Store, session: str) -> list[Row]:
    return [as_document(row, ["alternatives"]) for row in store.rows(sql.DECISIONS, id=session)]


def has_workers(store: Store) -> bool:
    """Without any, a query need not load their records, which is a good part of its start-up time."""
    return bool(store.value(sql.ANY_WORKER))
