"""Statements that copy ECC's store, attached as `ecc`, into ours."""

from sqlalchemy import Executable, MetaData, Table, bindparam, exists, func, or_, select, text
from sqlalchemy.dialects.sqlite import insert

from ecc_state.declared.building import upsert
from ecc_state.declared.tables import ECC_TABLES, changed_here, ecc_imports, row_key, schema_migrations

_theirs = MetaData(schema="ecc")


def _copy(ours: Table) -> Executable:
    theirs = ours.to_metadata(_theirs).alias("theirs")
    key = text(row_key(ours, "theirs"))
    untouched = ~exists().where(changed_here.c.table_name == ours.name, changed_here.c.key == key)
    statement = insert(ours).from_select(ours.columns.keys(), select(theirs).where(untouched))
    new = {column.name: statement.excluded[column.name] for column in ours.columns if not column.primary_key}
    differs = or_(*(ours.c[name].is_not(value) for name, value in new.items()))
    return statement.on_conflict_do_update(index_elements=list(ours.primary_key), set_=new, where=differs)


COPY = {table.name: _copy(table) for table in ECC_TABLES}
THEIR_VERSION = select(func.max(schema_migrations.to_metadata(_theirs).c.version))
NOTE = upsert(ecc_imports)
LAST = select(ecc_imports).where(ecc_imports.c.path == bindparam("path"))
