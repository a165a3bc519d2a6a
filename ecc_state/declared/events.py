"""Statements about the event log."""

from sqlalchemy import bindparam, func, insert, select

from ecc_state.declared.tables import events

_e = events.c
_newest = select(events).where(_e.seq > bindparam("after")).order_by(_e.seq.desc()).limit(bindparam("limit"))

APPEND = insert(events).inline().values({column: bindparam(column.name) for column in _e if not column.primary_key})
NEWEST = _newest
NEWEST_OF_SESSION = _newest.where(_e.session_id == bindparam("subject"))
NEWEST_OF_WORKER = _newest.where(_e.worker_id == bindparam("subject"))
LAST_SEQ = select(func.coalesce(func.max(_e.seq), 0))
