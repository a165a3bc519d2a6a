"""Opening the SQLite store, and its transactions."""

import fcntl
import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

from ecc_state.clock import now_iso
from ecc_state.errors import EccError
from ecc_state.home import private_dir
from ecc_state.sql import store as sql
from ecc_state.sql.tables import CREATE, VERSION

Row = dict[str, Any]

_BUSY_SECONDS = 60
_ECC_MIGRATIONS = {1: "001_initial_state_store", 2: "002_work_items"}
_HINTS = {
    "SQLITE_FULL": "free some disk space and try again",
    "SQLITE_IOERR": "check that the disk has free space",
    "SQLITE_BUSY": "another program is holding the store; close it and try again",
    "SQLITE_CORRUPT": "the file was left as it is; restore it from a backup, or move it aside to start afresh",
    "SQLITE_NOTADB": "the file was left as it is; restore it from a backup, or move it aside to start afresh",
}


class Store:
    """One connection, for one thread. `Store.open()` is the way in."""

    def __init__(self, path: Path, address: str) -> None:
        self.path = path
        with self.explained():
            # The driver's own transactions lose updates between processes, so they are off.
            self.database = sqlite3.connect(address, uri=True, timeout=_BUSY_SECONDS, isolation_level=None)
            self.database.execute("PRAGMA foreign_keys = ON")

    @classmethod
    def open(cls, path: Path | None = None) -> Self:
        """Open a store for reading and writing, creating or migrating it first if need be."""
        path = path or private_dir() / "state.db"
        if not path.exists():
            _create_private_file(path)
        store = cls(path, path.as_uri())
        if store.version() < VERSION:
            store._bring_up_to_date()
        return store

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.database.close()

    @contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            kind = "_".join(getattr(error, "sqlite_errorname", "").split("_")[:2])
            raise EccError(f"cannot use the store {self.path}: {error}", _HINTS.get(kind)) from error

    def rows(self, statement: str, /, **values: object) -> list[Row]:
        with self.explained():
            cursor = self.database.execute(statement, values)
            names = [column[0] for column in cursor.description]
            return [dict(zip(names, row, strict=True)) for row in cursor]

    def row(self, statement: str, /, **values: object) -> Row | None:
        return next(iter(self.rows(statement, **values)), None)

    def value(self, statement: str, /, **values: object) -> Any:
        with self.explained():
            return self.database.execute(statement, values).fetchone()[0]

    def execute(self, statement: str, /, **values: object) -> int:
        """Returns how many rows changed."""
        with self.explained():
            return self.database.execute(statement, values).rowcount

    @contextmanager
    def transaction(self, *, write: bool = True) -> Iterator[None]:
        """All or nothing; an inner one joins the outer. Never run git or tmux inside one."""
        if self.database.in_transaction:
            yield
            return
        self.execute("BEGIN IMMEDIATE" if write else "BEGIN")
        try:
            yield
            self.execute("COMMIT")
        finally:
            self.database.rollback()

    def version(self) -> int:
        version: int = self.value("PRAGMA user_version")
        if version > VERSION:
            raise EccError(
                f"cannot use the store {self.path}: a newer ecc wrote it (format {version}; this one reads {VERSION})",
                "upgrade ecc; the file was left as it is",
            )
        return version

    def _bring_up_to_date(self) -> None:
        # SQLite does not wait its turn when it switches to WAL, so processes that start together queue here.
        with _locked(self.path.parent):
            self.execute("PRAGMA journal_mode = WAL")
            self.migrate()

    def migrate(self) -> None:
        with self.transaction(), self.explained():
            version = self.version()
            if version == VERSION:
                return
            if self.value("PRAGMA schema_version") <= 1 and not self.rows("PRAGMA table_info(schema_migrations)"):
                for statement in CREATE:
                    self.execute(statement)
            else:
                from ecc_state.declared.migrations import upgrade

                upgrade(self.database, version)
            for number, name in _ECC_MIGRATIONS.items():
                self.execute(sql.NOTE_ECC_MIGRATION, version=number, name=name, applied_at=now_iso())
            self.execute(f"PRAGMA user_version = {VERSION}")


def _create_private_file(path: Path) -> None:
    # Closing any handle on a database drops the whole process's SQLite locks, so an existing file is never opened.
    try:
        os.close(os.open(path, os.O_CREAT | os.O_EXCL, 0o600))
    except FileExistsError:
        return


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    handle = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(handle, fcntl.LOCK_EX)
        yield
    finally:
        os.close(handle)
