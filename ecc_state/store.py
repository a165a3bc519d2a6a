"""Opening the SQLite store, and its transactions."""

import json
import os
import sqlite3
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, Self

from ecc_state.clock import now_iso
from ecc_state.errors import EccError
from ecc_state.files import locked, write_atomically
from ecc_state.home import ecc_store_path, private_dir
from ecc_state.sql import store as sql
from ecc_state.sql.tables import CREATE, VERSION

Row = dict[str, Any]

FILE_NAME = "state.db"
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
            # Only macOS heeds it. Without it a power cut during a checkpoint can damage the store there.
            self.database.execute("PRAGMA checkpoint_fullfsync = ON")

    @classmethod
    def open(cls, path: Path | None = None) -> Self:
        """Open a store for reading and writing, creating or migrating it first if need be."""
        path = path or private_dir() / FILE_NAME
        _refuse_eccs_own(path)
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            _create_private_file(path)
        store = cls(path, path.as_uri())
        if store.version() < VERSION:
            store._bring_up_to_date()
        return store

    @classmethod
    def open_to_read(cls, path: Path) -> Self:
        """Open a store that must exist. One that ECC wrote is read as it stands."""
        if not path.is_file():
            raise EccError(f"cannot use the store {path}: there is no such file", "check the path")
        store = cls(path, f"{path.as_uri()}?mode=ro")
        if store.version() == 0:
            store._require_written_by_ecc()
            for statement in CREATE:
                # Empty stand-ins for the tables that it lacks, so that every query works on it unchanged.
                if statement.startswith("CREATE TABLE") and not store._has_table(statement.split()[2]):
                    store.execute(statement.replace("TABLE", "TEMP TABLE", 1))
        return store

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.database.close()

    @contextmanager
    def explained(self, path: Path | None = None) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            kind = "_".join(getattr(error, "sqlite_errorname", "").split("_")[:2])
            raise EccError(f"cannot use the store {path or self.path}: {error}", _HINTS.get(kind)) from error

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

    def data_version(self) -> int:
        """Changes whenever another connection has written."""
        return int(self.value("PRAGMA data_version"))

    def version(self) -> int:
        version: int = self.value("PRAGMA user_version")
        if version > VERSION:
            raise EccError(
                f"cannot use the store {self.path}: a newer ecc wrote it (format {version}; this one reads {VERSION})",
                "upgrade ecc; the file was left as it is",
            )
        return version

    def _has_table(self, name: str) -> bool:
        return bool(self.rows(f"PRAGMA table_info({name})"))

    def _require_written_by_ecc(self) -> None:
        if not (self._has_table("schema_migrations") and self._has_table("sessions")):
            what = "empty" if self._is_blank() else "not a store of ecc or ECC"
            raise EccError(f"cannot use the store {self.path}: it is {what}", "check the path")
        require_known_ecc_version(self.path, self.value(sql.ECC_VERSION))

    def _is_blank(self) -> bool:
        return not self.value(sql.COUNT_OBJECTS)

    def _bring_up_to_date(self) -> None:
        # SQLite does not wait its turn when it switches to WAL, so processes that start together queue here.
        with locked(self.path.parent):
            version = self.version()
            if version == VERSION:
                return
            blank = self._is_blank()
            if not blank:
                self._require_written_by_ecc()
                self._back_up()
            self.execute("PRAGMA journal_mode = WAL")
            with self.transaction(), self.explained():
                if blank:
                    for statement in CREATE:
                        self.execute(statement)
                else:
                    from ecc_state.declared.migrations import upgrade

                    upgrade(self.database, version)
                for number, name in _ECC_MIGRATIONS.items():
                    self.execute(sql.NOTE_ECC_MIGRATION, version=number, name=name, applied_at=now_iso())
                self.execute(f"PRAGMA user_version = {VERSION}")

    def _back_up(self) -> None:
        if (verdict := self.value("PRAGMA quick_check(1)")) != "ok":
            raise EccError(f"cannot use the store {self.path}: it is damaged: {verdict}", _HINTS["SQLITE_CORRUPT"])
        backup = self.path.with_name(f"{self.path.name}.{now_iso().replace(':', '')}.bak")
        with self.explained():
            write_atomically(backup, self.database.serialize(), durable=True)


def require_known_ecc_version(path: Path, version: int | None) -> None:
    if (version or 0) > max(_ECC_MIGRATIONS):
        raise EccError(
            f"cannot use the store {path}: a newer ECC wrote it (schema {version})",
            "upgrade ecc; the file was left as it is",
        )


def as_document(row: Row, json_columns: Collection[str] = ()) -> Row:
    """A row with ECC's JSON spelling: camelCase keys, and JSON columns decoded."""
    return {camel(name): json.loads(value) if name in json_columns else value for name, value in row.items()}


@cache
def camel(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(map(str.capitalize, rest))


def _refuse_eccs_own(path: Path) -> None:
    theirs = ecc_store_path()
    if path.resolve() == theirs.resolve() or (path.exists() and theirs.exists() and path.samefile(theirs)):
        raise EccError(
            f"cannot write to {path}: it is ECC's own store, and sharing a live file with ECC loses writes",
            "use ecc's default store, which imports ECC's, or a copy of the file",
        )


def _create_private_file(path: Path) -> None:
    # Closing any handle on a database drops the whole process's SQLite locks, so an existing file is never opened.
    try:
        os.close(os.open(path, os.O_CREAT | os.O_EXCL, 0o600))
    except FileExistsError:
        return
