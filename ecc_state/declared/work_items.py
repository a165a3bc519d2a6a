"""Statements about work items."""

from sqlalchemy import bindparam, case, delete, exists, func, insert, or_, select

from ecc_state.declared.building import newest, upsert
from ecc_state.declared.tables import EPIC_STATUS, closed_items, work_items
from ecc_state.statuses import CLOSED_ITEM, EPIC_SOURCE

_i, _c = work_items.c, closed_items.c
_closed_by_hand = (_c.id == _i.id) & (_c.status == _i.status)
_closed = or_(func.lower(_i.status).in_(CLOSED_ITEM), exists().where(_closed_by_hand))
_rank = case({"critical": 0, "high": 1, "urgent": 1, "low": 3}, value=func.lower(_i.priority), else_=2)

UPSERT = upsert(work_items)
BY_ID = select(work_items).where(_i.id == bindparam("id"))
WITH_PREFIX = select(work_items).where(_i.id >= bindparam("start"), _i.id < bindparam("end"))
IS_CLOSED = select(_closed).select_from(work_items).where(_i.id == bindparam("id"))
COUNT = select(func.count()).select_from(work_items)
RECENT = newest(work_items, _i.updated_at)
NEXT_TO_CLAIM = (
    select(work_items)
    .where(func.coalesce(_i.owner, "") == "", ~_closed, _i.source != EPIC_SOURCE)
    .order_by(_rank, _i.updated_at.desc())
    .limit(1)
)
COUNT_BY_STATUS = select(_i.status, func.count().label("count")).group_by(_i.status)
COUNT_CLOSED_BY_HAND = (
    select(_c.status, func.count().label("count"))
    .where(exists().select_from(work_items).where(_closed_by_hand))
    .group_by(_c.status)
)
CLOSED_BY_HAND = select(_c.id).where(exists().select_from(work_items).where(_closed_by_hand))
MARK_CLOSED = insert(closed_items)
UNMARK_CLOSED = delete(closed_items).where(_c.id == bindparam("id"))

COUNT_EPICS = (
    select(EPIC_STATUS.label("status"), func.count().label("count"))
    .where(_i.source == EPIC_SOURCE, _i.status != "closed")
    .group_by(EPIC_STATUS)
)
RECENT_EPICS = newest(work_items, _i.updated_at, _i.source == EPIC_SOURCE)
EPICS_CLAIMED_HERE = select(work_items).where(
    _i.source == EPIC_SOURCE,
    _i.status.not_in(("closed", "done")),
    func.json_extract(_i.metadata, "$.local.claimedHere") == 1,
)
