"""Reading another program's SQLite database, without changing it."""

import sqlite3
from contextlib import closing
from pathlib import Path

from ecc_state.errors import EccError
from ecc_state.store import Row


def read_rows(path: Path, statement: str, /, **values: object) -> list[Row]:
    try:
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)) as database:
            database.row_factory = sqlite3.Row
            return [dict(row) for row in database.execute(statement, values)]
    except sqlite3.Error as error:
        raise EccError(f"cannot read the database {path}: {error}") from error
