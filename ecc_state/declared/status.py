"""Statements that only `ecc status` needs."""

from sqlalchemy import bindparam, func, select

from ecc_state.declared.tables import governance_events, install_state, skill_runs, workers
from ecc_state.records import STANDING_TREES

_g = governance_events.c

RECENT_SKILL_RUNS = (
    select(skill_runs).order_by(skill_runs.c.created_at.desc(), skill_runs.c.id.desc()).limit(bindparam("limit"))
)
INSTALLS = select(install_state).order_by(install_state.c.installed_at.desc(), install_state.c.target_id)
COUNT_PENDING = select(func.count()).where(_g.resolved_at.is_(None))
PENDING = (
    select(governance_events)
    .where(_g.resolved_at.is_(None))
    .order_by(_g.created_at.desc(), _g.id.desc())
    .limit(bindparam("limit"))
)
NEEDY_WORKERS = (
    select(workers.c.id, workers.c.attention, workers.c.reason)
    .where(workers.c.tree.in_(STANDING_TREES), workers.c.attention.is_not(None))
    .order_by(workers.c.created_at, workers.c.position)
)
