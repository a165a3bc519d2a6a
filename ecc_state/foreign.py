"""Another program's SQLite database. Only restoring a conversation changes one."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from ecc_state.errors import EccError
from ecc_state.store import Row


def read_rows(path: Path, statement: str, /, **values: object) -> list[Row]:
    try:
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)) as database:
            database.row_factory = sqlite3.Row
            database.text_factory = lambda text: text.decode(errors="replace")  # JSON may hold half a surrogate pair
            return [dict(row) for row in database.execute(statement, values)]
    except sqlite3.Error as error:
        raise EccError(f"cannot read the database {path}: {error}") from error


# The session and all below it. `:since` is in milliseconds; rows older than that are not parsed.
_OPENCODE_FAMILY = """
WITH RECURSIVE family(id, time_created) AS (
  SELECT id, time_created FROM session WHERE id = :session
  UNION SELECT session.id, session.time_created FROM session JOIN family ON session.parent_id = family.id
)
"""
_OPENCODE_REPLIES = """
SELECT message.id, message.time_updated, family.time_created AS session_created, message.data
FROM family CROSS JOIN message ON message.session_id = family.id
WHERE message.time_updated >= :since AND json_extract(message.data, '$.role') = 'assistant'
"""
_OPENCODE_SKILLS = """
SELECT part.id, part.time_updated, family.time_created AS session_created, part.data, (
  SELECT substr(json_extract(said.data, '$.text'), 1, 1000) FROM message JOIN part AS said
  ON said.message_id = json_extract(message.data, '$.parentID')
  WHERE message.id = part.message_id AND json_extract(said.data, '$.type') = 'text' ORDER BY said.id LIMIT 1
) AS prompt
FROM family CROSS JOIN part ON part.session_id = family.id
WHERE part.time_updated >= :since AND json_extract(part.data, '$.tool') = 'skill'
"""


def opencode_usage(path: Path, session: str, since: int) -> tuple[list[Row], list[Row]] | None:
    """The replies and skill calls of a session and its subagents that changed since then. None if it is not there."""
    if not read_rows(path, "SELECT id FROM session WHERE id = :session", session=session):
        return None
    replies = read_rows(path, _OPENCODE_FAMILY + _OPENCODE_REPLIES, session=session, since=since)
    return replies, read_rows(path, _OPENCODE_FAMILY + _OPENCODE_SKILLS, session=session, since=since)


_OPENCODE_EDITS = """
SELECT json_extract(part.data, '$.state.input.filePath') AS path,
       json_extract(patched.value, '$.filePath') AS patched, json_extract(patched.value, '$.movePath') AS moved
FROM family CROSS JOIN part ON part.session_id = family.id
LEFT JOIN json_each(part.data, '$.state.metadata.files') AS patched ON patched.type = 'object'
WHERE json_extract(part.data, '$.tool') IN ('write', 'edit', 'multiedit', 'patch', 'apply_patch')
  AND json_extract(part.data, '$.state.status') = 'completed'
ORDER BY part.id
"""


def opencode_edits(path: Path, session: str) -> list[Row]:
    """The files that the edit tools of a session and its subagents wrote."""
    return read_rows(path, _OPENCODE_FAMILY + _OPENCODE_EDITS, session=session)


@contextmanager
def _changing(path: Path) -> Iterator[sqlite3.Connection]:
    """All of the block's changes are made, or none."""
    try:
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=rw", uri=True, timeout=30)) as database:
            database.execute("PRAGMA foreign_keys = ON")
            with database:
                yield database
    except sqlite3.Error as error:
        raise EccError(f"cannot change the database {path}: {error}") from error


def delete_rows(path: Path, column: str, value: str) -> None:
    """From every table that has such a column."""
    tables = "SELECT t.name FROM sqlite_master AS t, pragma_table_info(t.name) AS c WHERE t.type = ? AND c.name = ?"
    with _changing(path) as database:
        for (table,) in database.execute(tables, ("table", column)).fetchall():
            database.execute(f'DELETE FROM "{table}" WHERE "{column}" = ?', (value,))


def copy_opencode_session(source: Path, path: Path, session: str) -> None:
    """From a database that holds only that session, in place of any copy. Its subagents' sessions stay."""
    with _changing(path) as database:
        database.execute("ATTACH ? AS source", (str(source),))
        database.execute("DELETE FROM main.session WHERE id = ?", (session,))  # its messages and parts follow
        for table in ("project", "session", "message", "part"):
            names = database.execute("SELECT name FROM pragma_table_info(?, 'source')", (table,)).fetchall()
            columns = ", ".join(f'"{name}"' for (name,) in names)
            insert = "INSERT OR IGNORE" if table == "project" else "INSERT"
            try:
                database.execute(f"{insert} INTO main.{table} ({columns}) SELECT {columns} FROM source.{table}")
            except sqlite3.IntegrityError as error:
                raise EccError(f"a {table} of it has the id of one in another conversation") from error
