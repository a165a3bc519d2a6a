"""OpenCode's transcripts: rows of one SQLite database, which all of a user's conversations share."""

import errno
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path

from ecc_orch.agents import homes
from ecc_orch.transcripts.calls import Calls
from ecc_orch.transcripts.digest import RECENT_CALLS, Digest
from ecc_state.errors import EccError
from ecc_state.foreign import read_rows

# The parts of the model's last few replies, newest reply last. A reply's `turn` is the prompt that it answers.
_LAST_PARTS = """
SELECT reply.id AS reply, reply.time_created AS replied_at, json_extract(reply.data, '$.parentID') AS turn,
       json_extract(reply.data, '$.finish') = 'stop' OR json_type(reply.data, '$.error') IS NOT NULL AS ends_turn,
       part.id, part.time_updated AS updated_at, json_extract(part.data, '$.tool') AS tool,
       json_extract(part.data, '$.state.status') AS status,
       CAST(json_extract(part.data, '$.state.time.start') AS INTEGER) AS started_at,
       CAST(json_extract(part.data, '$.state.input') AS BLOB) AS input,
       CAST(json_extract(part.data, '$.state.output', '$.state.error') AS BLOB) AS result
FROM (SELECT * FROM message WHERE session_id = :id AND json_extract(data, '$.role') = 'assistant'
      ORDER BY time_created DESC, id DESC LIMIT :replies) AS reply
LEFT JOIN part ON part.message_id = reply.id
ORDER BY reply.time_created, reply.id, part.id
"""


def find(conversation_id: str, env: Mapping[str, str]) -> Path | None:
    path = Path(homes.opencode_database(env))
    known = path.is_file() and read_rows(path, "SELECT 1 FROM session WHERE id = :id", id=conversation_id)
    return path if known else None


def read(path: Path, conversation_id: str) -> Digest:
    """The digest of the latest turn; callers must not change it. Raises OSError."""
    log = path.with_name(f"{path.name}-wal")  # recent writes are only there
    stats = [path.stat(), *([log.stat()] if log.exists() else [])]
    try:
        return _read(path, conversation_id, tuple((s.st_ino, s.st_size, s.st_mtime_ns) for s in stats))
    except EccError as error:
        raise OSError(errno.EIO, str(error)) from error


@lru_cache(maxsize=512)
def _read(path: Path, conversation_id: str, _version: object) -> Digest:
    rows = read_rows(path, _LAST_PARTS, id=conversation_id, replies=RECENT_CALLS + 1)
    digest = Digest(conversation_id, events=len(rows))
    if not rows:
        return digest
    last = rows[-1]
    digest.last_event_at = max(row["updated_at"] or row["replied_at"] for row in rows) / 1000
    digest.last_progress_at = max(row["started_at"] or row["replied_at"] for row in rows) / 1000
    calls = Calls(digest, {"bash": "shell"})
    for row in rows:
        finished = row["status"] in ("completed", "error")
        # A call that was running when OpenCode was killed stays so for ever: only the last reply's can be pending.
        if row["started_at"] and row["turn"] == last["turn"] and (finished or row["reply"] == last["reply"]):
            calls.start(row["id"], str(row["tool"]), row["started_at"] / 1000, row["input"] or b"{}")
            if finished:
                calls.finish(row["id"], row["result"])
    if last["ends_turn"]:
        calls.end_turn()
    calls.settle()
    return digest
