"""Statements about governance events."""

from sqlalchemy import bindparam, func, insert, update

from ecc_state.declared.building import upsert
from ecc_state.declared.tables import decisions, governance_events

_g = governance_events.c

DECIDE = upsert(decisions)
OPEN = insert(governance_events)
RESOLVE = (
    update(governance_events)
    .where(
        _g.session_id == bindparam("session"),
        _g.resolved_at.is_(None),
        func.json_extract(_g.payload, "$.uid") == bindparam("uid"),
    )
    .values(resolved_at=bindparam("now"), resolution=bindparam("how"))
)
