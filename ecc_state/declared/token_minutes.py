"""Statements about tokens over time."""

from sqlalchemy import bindparam, delete, func, select
from sqlalchemy.dialects.sqlite import insert

from ecc_state.declared.tables import token_minutes

_t, _new = token_minutes.c, insert(token_minutes)

ADD = _new.on_conflict_do_update(
    index_elements=list(token_minutes.primary_key), set_={"tokens": _t.tokens + _new.excluded.tokens}
)
FORGET = delete(token_minutes).where(_t.minute < bindparam("before"))
SINCE = (
    select(_t.minute, func.sum(_t.tokens).label("tokens"))
    .where(_t.minute >= bindparam("since"))
    .group_by(_t.minute)
    .order_by(_t.minute)
)
