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
