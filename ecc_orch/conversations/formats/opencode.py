"""OpenCode's conversations: rows of one database, stored in the form that `opencode export` prints."""

import errno
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import lru_cache
from itertools import groupby
from pathlib import Path
from typing import BinaryIO

from ecc_orch.agents import homes
from ecc_orch.conversations.formats import stored
from ecc_orch.conversations.formats.base import Format, Outline
from ecc_orch.conversations.formats.outlining import Draft
from ecc_orch.conversations.formats.stored import Record
from ecc_orch.conversations.whereabouts import is_id
from ecc_state.errors import EccError
from ecc_state.foreign import copy_opencode_session, opencode_edits, read_rows
from ecc_state.home import private_dir
from ecc_state.text import shorten

_IMPORT_SECONDS = 600
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_DESCRIPTION = ("id", "slug", "title", "version", "summary", "cost", "tokens")  # not its permissions or workspace

_SESSION = "SELECT * FROM session WHERE id = :id"
_MIGRATIONS = "SELECT id FROM migration ORDER BY id"
_MESSAGES = """
SELECT id AS message, time_created, '' AS id, data FROM message WHERE session_id = :id
UNION ALL SELECT message.id, message.time_created, part.id, part.data
FROM message JOIN part ON part.message_id = message.id WHERE message.session_id = :id
ORDER BY 2, 1, 3
"""
_PROMPTS = """
SELECT message.id, CAST(coalesce(json_extract(part.data, '$.text'), '') AS BLOB) AS text
FROM message JOIN part ON part.message_id = message.id
WHERE message.session_id = :id AND json_extract(message.data, '$.role') = 'user'
  AND json_extract(part.data, '$.type') IN ('text', 'file')
  AND json_extract(part.data, '$.synthetic') IS NOT 1 AND json_extract(part.data, '$.ignored') IS NOT 1
ORDER BY message.time_created, message.id, part.id
"""
# A turn also ends when the user refuses a call or dismisses a question.
_LAST_MESSAGE = """
SELECT (SELECT count(*) FROM message WHERE session_id = :id) AS messages,
       max(time_updated, coalesce((SELECT max(time_updated) FROM part WHERE message_id = last.id), 0)) AS written,
       json_type(data, '$.error') IS NOT NULL OR json_type(data, '$.time.completed') IS NOT NULL AND (
         json_extract(data, '$.finish') IS NOT 'tool-calls' OR EXISTS (
           SELECT 1 FROM part WHERE message_id = last.id AND (
             json_extract(part.data, '$.state.error') LIKE 'The user rejected permission%tool call.'
             OR json_extract(part.data, '$.state.error') LIKE 'The user dismissed%'))) AS ends_turn
FROM message AS last WHERE session_id = :id ORDER BY time_created DESC, id DESC LIMIT 1
"""


class OpenCode(Format):
    program = "opencode"
    resume_arguments = ("--session",)

    def outline(self, transcript: Path, conversation_id: str) -> Outline:
        stats = [transcript.stat()]
        with suppress(FileNotFoundError):
            stats.append(os.stat(f"{transcript}-wal"))  # recent writes are only there
        with _as_a_file():
            return _outline(transcript, conversation_id, tuple((s.st_ino, s.st_size, s.st_mtime_ns) for s in stats))

    def export(self, transcript: Path, conversation_id: str) -> tuple[bytes, list[bytes]]:
        with _as_a_file():
            info = _info(_session(transcript, conversation_id))
            rows = read_rows(transcript, _MESSAGES, id=conversation_id)
            grouped = groupby(rows, lambda row: row["message"])
            return stored.encode(info), [stored.encode(_message(conversation_id, list(own))) for _, own in grouped]

    def _restore(self, conversation_id: str, content: Path, folder: Path, env: Mapping[str, str]) -> Path:
        """`opencode import` can stop halfway and keeps what is there, so it fills a database of its own first."""
        import tempfile

        database = Path(homes.opencode_database(env))
        with tempfile.TemporaryDirectory(dir=private_dir("tmp")) as scratch:
            export, filled = Path(scratch, "export.json"), Path(scratch, "opencode.db")
            with export.open("wb") as file:
                _write_harmless(file, content, conversation_id, folder)
            _run(["import", str(export)], folder, {**env, "OPENCODE_DB": str(filled)})
            if not (filled.exists() and read_rows(filled, _SESSION, id=conversation_id)):
                raise EccError("`opencode import` did not import it", "update OpenCode")
            if _migrations(database) != _migrations(filled):
                _run(["session", "list"], folder, env)  # any command makes or updates its database
            copy_opencode_session(filled, database, conversation_id)
        return database


@contextmanager
def _as_a_file() -> Iterator[None]:
    """Fail as the other agents' transcripts do."""
    try:
        yield
    except (EccError, ValueError) as error:
        raise OSError(errno.EIO, str(error)) from error


def _session(database: Path, conversation_id: str) -> Record:
    if not (database.exists() and (rows := read_rows(database, _SESSION, id=conversation_id))):
        raise FileNotFoundError(errno.ENOENT, f"no conversation {conversation_id} in OpenCode", str(database))
    return rows[0]


@lru_cache(maxsize=64)
def _outline(database: Path, conversation_id: str, _version: object) -> Outline:
    session = _session(database, conversation_id)
    outline = Draft(folder=session["directory"])
    outline.add_time(session["time_created"])
    outline.add_time(session["time_updated"])
    for _, parts in groupby(read_rows(database, _PROMPTS, id=conversation_id), lambda row: row["id"]):
        outline.add_prompt(b"\n".join(part["text"] for part in parts).decode(errors="replace").strip() or "[image]")
    for edit in opencode_edits(database, conversation_id):
        for path in edit.values():
            outline.add_file(path)
    for last in read_rows(database, _LAST_MESSAGE, id=conversation_id):
        outline.events, outline.mid_turn = last["messages"], not last["ends_turn"]
        outline.add_time(last["written"])
    return outline


def _info(row: Record) -> Record:
    def columns(prefix: str, *names: str) -> Record:
        return {name: row[prefix + name] for name in names if row.get(prefix + name) is not None}

    def parsed(prefix: str, *names: str) -> Record:
        return {name: json.loads(text) for name, text in columns(prefix, *names).items()}

    others = {
        "projectID": row.get("project_id"),
        "workspaceID": row.get("workspace_id"),
        "parentID": row.get("parent_id"),
        "summary": columns("summary_", "additions", "deletions", "files") | parsed("summary_", "diffs"),
        "tokens": columns("tokens_", "input", "output", "reasoning")
        | {"cache": columns("tokens_cache_", "read", "write")},
        "share": columns("share_", "url"),
        "time": columns("time_", "created", "updated", "compacting", "archived"),
    }
    plain = columns("", "id", "slug", "directory", "path", "title", "agent", "version", "cost")
    return plain | parsed("", "model", "metadata", "revert", "permission") | {k: v for k, v in others.items() if v}


def _message(conversation_id: str, rows: list[Record]) -> Record:
    """From its own row, and then those of its parts."""
    message_id = rows[0]["message"]
    owners = {"sessionID": conversation_id, "messageID": message_id}
    return {
        "info": json.loads(rows[0]["data"]) | {"id": message_id, "sessionID": conversation_id},
        "parts": [json.loads(row["data"]) | {"id": row["id"]} | owners for row in rows[1:]],
    }


def _read(content: Path) -> tuple[Record, Iterable[Record]]:
    """From one JSON object, or from a line for the description and then one for each message."""
    if whole := stored.document(content):
        return stored.object_in(whole[0].get("info")), whole[1]
    records = stored.records(content)
    first = next(records, {})
    return stored.object_in(first.get("info", first)), records


def _write_harmless(file: BinaryIO, content: Path, conversation_id: str, folder: Path) -> None:
    info, messages = _read(content)
    if info.get("id") != conversation_id:
        raise stored.not_its_transcript()
    kept = stored.only(info, _DESCRIPTION)
    kept["time"] = stored.only(stored.object_in(info.get("time")), ("created", "updated"))
    if undone := stored.object_in(info.get("revert")):
        kept["revert"] = stored.only(undone, ("messageID", "partID"))
    file.write(b'{"info":%b,"messages":[' % stored.encode(kept))
    for number, message in enumerate(messages):
        file.write(b"," * bool(number) + stored.encode(_harmless_message(message, conversation_id, folder)))
    file.write(b"]}")


def _harmless_message(message: Record, conversation_id: str, folder: Path) -> Record:
    info, parts = stored.object_in(message.get("info")), stored.objects_in(message.get("parts"))
    well_named = all(
        one.get("sessionID") == conversation_id and is_id(str(one.get("id", ""))) for one in (info, *parts)
    )
    if not well_named or any(part.get("messageID") != info["id"] for part in parts):
        raise stored.not_its_transcript()
    if info.get("role") == "user":
        # Each of its agents has permissions of its own, and it goes on with that of the last prompt.
        info = stored.without(info, ("tools", "system", "format")) | {"agent": ""}
    else:
        info |= {"path": {"cwd": str(folder), "root": str(folder)}}
    return {"info": info, "parts": [stored.without(part, ["snapshot"]) for part in parts if not _acts(part)]}


def _acts(part: Record) -> bool:
    """It would run a waiting subtask, fetch an attachment, and on `/undo` delete the files that a patch names."""
    if part.get("type") == "file":
        return not str(part.get("url")).startswith("data:")
    return part.get("type") in ("subtask", "patch", "snapshot")


def _migrations(database: Path) -> list[Record] | None:
    with suppress(EccError):
        return read_rows(database, _MIGRATIONS)
    return None


def _run(arguments: list[str], folder: Path, env: Mapping[str, str]) -> None:
    import subprocess

    try:
        done = subprocess.run(
            ["opencode", "--pure", *arguments],  # without the plugins of the folder
            cwd=folder,
            env={**env, "PWD": str(folder)},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_IMPORT_SECONDS,
            umask=0o077,
        )
    except FileNotFoundError as error:
        if error.filename != "opencode":
            raise
        raise EccError("opencode is not installed", "install it with `npm install -g opencode-ai`") from error
    except subprocess.TimeoutExpired as error:
        raise EccError(f"`opencode {arguments[0]}` took longer than {_IMPORT_SECONDS} seconds") from error
    if done.returncode:
        said = " ".join(_COLOUR.sub("", (done.stderr or done.stdout).decode(errors="replace")).split())
        raise EccError(f"`opencode {arguments[0]}` failed: {shorten(said, 300)}")


FORMAT = OpenCode()
