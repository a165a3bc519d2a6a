"""Statements about sessions."""

from sqlalchemy import bindparam, func, select
from sqlalchemy.dialects.sqlite import insert

from ecc_state.declared.tables import decisions, sessions, skill_runs

_s = sessions.c
_insert = insert(sessions)

UPSERT = _insert.on_conflict_do_update(
    index_elements=[_s.id], set_={column.name: column for column in _insert.excluded if column.name != "id"}
)
BY_ID = select(sessions).where(_s.id == bindparam("id"))
COUNT = select(func.count()).select_from(sessions)
RECENT = (
    select(sessions)
    .order_by(func.coalesce(_s.started_at, _s.ended_at, "").desc(), _s.id.desc())
    .limit(bindparam("limit"))
)
SKILL_RUNS, DECISIONS = (
    select(table).where(table.c.session_id == bindparam("id")).order_by(table.c.created_at.desc(), table.c.id.desc())
    for table in (skill_runs, decisions)
)
