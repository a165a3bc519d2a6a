"""Bringing an older store up to date. A new store gets the current schema directly."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from sqlalchemy import Connection, StaticPool, create_engine, inspect
from sqlalchemy.schema import CreateColumn, CreateIndex

from ecc_state.declared.tables import TRIGGERS, metadata, workers


def _add_what_is_missing(connection: Connection) -> None:
    metadata.create_all(connection)
    for table in metadata.tables.values():
        for index in table.indexes:
            connection.execute(CreateIndex(index, if_not_exists=True))
    for trigger in TRIGGERS:
        connection.exec_driver_sql(trigger)


def _add_remote(connection: Connection) -> None:
    if not any(column["name"] == "remote" for column in inspect(connection).get_columns("workers")):
        connection.exec_driver_sql(f"ALTER TABLE workers ADD {CreateColumn(workers.c.remote).compile(connection)}")


# Step N takes `PRAGMA user_version` from N to N + 1. A store that ECC wrote is at 0.
# One that changes a table must allow for an earlier step having just made it in its new form.
STEPS: list[Callable[[Connection], None]] = [_add_what_is_missing, _add_what_is_missing, _add_remote]


class _Borrowed:
    """Lends a connection to SQLAlchemy while its owner keeps control of the transaction."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self.cursor = database.cursor
        self.create_function = database.create_function

    def rollback(self) -> None:
        pass

    commit = close = rollback


@contextmanager
def _borrow(database: sqlite3.Connection) -> Iterator[Connection]:
    with create_engine("sqlite://", creator=lambda: _Borrowed(database), poolclass=StaticPool).connect() as connection:
        yield connection


def upgrade(database: sqlite3.Connection, version: int) -> None:
    """Run the missing steps inside the caller's transaction."""
    with _borrow(database) as connection:
        for step in STEPS[version:]:
            step(connection)


def missing_columns(database: sqlite3.Connection) -> list[str]:
    """The declared columns that a store lacks, as `table.column`."""
    with _borrow(database) as connection:
        found = inspect(connection).get_multi_columns()
    present = {f"{table}.{column['name']}" for (_, table), columns in found.items() for column in columns}
    declared = (f"{table.name}.{column.name}" for table in metadata.tables.values() for column in table.columns)
    return [name for name in declared if name not in present]
