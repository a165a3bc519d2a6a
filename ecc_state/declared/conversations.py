"""Statements about conversations."""

from sqlalchemy import bindparam, select

from ecc_state.declared.building import upsert
from ecc_state.declared.tables import conversations

_c = conversations.c

UPSERT = upsert(conversations)
EVERY = select(_c.record).order_by(_c.started_at.desc(), _c.id)
BY_ID = EVERY.where(_c.id == bindparam("id"))
BY_PREFIX = EVERY.where(_c.id >= bindparam("start"), _c.id < bindparam("end"))
OF_REPOSITORY = EVERY.where(_c.git_dir == bindparam("git_dir"))
LIVE = EVERY.where(_c.live == 1)
