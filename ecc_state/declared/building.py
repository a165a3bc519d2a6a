"""Shapes that several statements share."""

from typing import Any

from sqlalchemy import ColumnElement, Executable, Table, bindparam, func, select
from sqlalchemy.dialects.sqlite import insert


def upsert(table: Table) -> Executable:
    statement = insert(table)
    replaced = {column.name: statement.excluded[column.name] for column in table.columns if not column.primary_key}
    return statement.on_conflict_do_update(index_elements=list(table.primary_key), set_=replaced)


def newest(table: Table, time: ColumnElement[Any], *conditions: ColumnElement[bool]) -> Executable:
    """The newest `:limit` rows.

    A store that ECC wrote has no index for this order. Finding the cut-off time first spares it sorting whole rows.
    """
    times = select(time.label("time")).where(*conditions).order_by(time.desc()).limit(bindparam("limit")).subquery()
    cut_off = select(func.min(times.c.time)).scalar_subquery()
    rows = select(table).where(*conditions, time >= cut_off)
    return rows.order_by(time.desc(), table.c.id.desc()).limit(bindparam("limit"))
