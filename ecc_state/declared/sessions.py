"""Statements about sessions."""

from sqlalchemy import bindparam, exists, func, select

from ecc_state.declared.building import newest, upsert
from ecc_state.declared.tables import SESSION_TIME, decisions, sessions, skill_runs, workers
from ecc_state.statuses import ACTIVE_SESSION

_s = sessions.c
_active = _s.ended_at.is_(None) & _s.state.in_(ACTIVE_SESSION)

UPSERT = upsert(sessions)
UPSERT_SKILL_RUN = upsert(skill_runs)
SKILL_RUNS_OF_WORKERS = (
    select(skill_runs)
    .where(skill_runs.c.session_id.in_(select(workers.c.session_id)))
    .order_by(skill_runs.c.created_at)
)
ANY_WORKER = select(exists().select_from(workers))
BY_ID = select(sessions).where(_s.id == bindparam("id"))
COUNT = select(func.count()).select_from(sessions)
RECENT = newest(sessions, SESSION_TIME)
COUNT_ACTIVE = COUNT.where(_active)
ACTIVE = newest(sessions, SESSION_TIME, _active)
SKILL_RUNS, DECISIONS = (
    select(table).where(table.c.session_id == bindparam("id")).order_by(table.c.created_at.desc(), table.c.id.desc())
    for table in (skill_runs, decisions)
)
