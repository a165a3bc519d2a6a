"""Statements about the store itself."""

from sqlalchemy import func, select, table
from sqlalchemy.dialects.sqlite import insert

from ecc_state.declared.tables import schema_migrations

ECC_VERSION = select(func.max(schema_migrations.c.version))
COUNT_OBJECTS = select(func.count()).select_from(table("sqlite_master"))
NOTE_ECC_MIGRATION = insert(schema_migrations).inline().on_conflict_do_nothing()
