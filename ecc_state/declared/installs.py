"""Statements on the record of what `ecc install` wrote."""

from sqlalchemy import bindparam, delete, select

from ecc_state.declared.building import upsert
from ecc_state.declared.tables import install_state

_i = install_state.c

SAVE = upsert(install_state)
OF_TARGET = select(install_state).where(_i.target_id == bindparam("target_id"))
FORGET = delete(install_state).where(_i.target_id == bindparam("target_id"), _i.target_root == bindparam("target_root"))
