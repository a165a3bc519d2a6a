"""Statements about the store itself."""

from sqlalchemy import func, select
from sqlalchemy.dialects.sqlite import insert

from ecc_state.declared.tables import schema_migrations

ECC_VERSION = select(func.max(schema_migrations.c.version))
NOTE_ECC_MIGRATION = insert(schema_migrations).inline().on_conflict_do_nothing()
