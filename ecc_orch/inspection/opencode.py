"""The `opencode` adapter. OpenCode keeps sessions in SQLite; older versions kept a JSON file for each."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from ecc_orch.documents import read_document
from ecc_orch.inspection.conversation import Conversation, Origin, abridged, current_branch, text_or_none
from ecc_state.clock import iso
from ecc_state.errors import EccError
from ecc_state.foreign import read_rows
from ecc_state.store import Row

_ORIGIN = Origin("opencode", "opencode", "opencode")
_MESSAGES_SEARCHED = 40  # for the name of the model
_UNTITLED = re.compile(r"new session\b", re.IGNORECASE)
_LATEST_MILLISECONDS = 253402214400_000  # the year 9999

_SESSION = """
    SELECT id, project_id AS projectID, directory, title, version, time_created AS created, time_updated AS updated,
        (SELECT count(*) FROM message WHERE session_id = session.id) AS messageCount
    FROM session WHERE id = (
        SELECT id FROM session WHERE id = :name OR (:name = 'latest' AND parent_id IS NULL)
        ORDER BY time_updated DESC LIMIT 1
    )"""
_MESSAGES = """
    SELECT json_extract(data, '$.role') AS role, json_extract(data, '$.modelID') AS modelID,
        json_extract(data, '$.providerID') AS providerID
    FROM message WHERE session_id = :id AND json_valid(data) ORDER BY time_created, id LIMIT :most"""


def inspect(name: str) -> Row:
    if Path(name).match("ses_*.json") and os.path.isfile(name):
        return inspect_file(os.path.abspath(name))
    storage = _storage_folder()
    database = storage.parent / "opencode.db"
    files = [path for path in (storage / "session").rglob("ses_*.json") if name in ("latest", path.stem)]
    file = max(files, key=_file_updated_at, default=None)
    rows = read_rows(database, _SESSION, name=name) if database.is_file() else []
    if rows and (file is None or (_seconds(rows[0]["updated"]) or 0) > _file_updated_at(file)):
        messages = read_rows(database, _MESSAGES, id=rows[0]["id"], most=_MESSAGES_SEARCHED)
        found = _conversation(database, rows[0], messages)
    elif file:
        found = _read_file(file)
    else:
        raise EccError(
            f'found no OpenCode session for "{name}" in {database} or {storage}',
            "OPENCODE_STORAGE_DIR names another storage folder; the database is looked for beside it",
        )
    return found.as_snapshot(_ORIGIN, "opencode", name)


def inspect_file(path: str) -> Row:
    return _read_file(Path(path)).as_snapshot(_ORIGIN, "opencode-session-file", path)


def _storage_folder() -> Path:
    usual = Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share", "opencode/storage")
    return Path(os.path.abspath(os.environ.get("OPENCODE_STORAGE_DIR") or usual))


def _session_in(path: Path) -> Row:
    """With the keys of a row from the database."""
    session = read_document(path, "OpenCode session")
    times = session.get("time")
    times = times if isinstance(times, dict) else {}
    identity = text_or_none(session.get("id")) or path.stem
    return session | {"id": identity, "created": times.get("created"), "updated": times.get("updated")}


def _file_updated_at(path: Path) -> float:
    with suppress(EccError):
        if updated := _seconds(_session_in(path)["updated"]):
            return updated
    return path.lstat().st_mtime


def _read_file(path: Path) -> Conversation:
    session = _session_in(path)
    messages = sorted((path.parent.parent.parent / "message" / session["id"]).glob("msg_*.json"))
    return _conversation(path, session | {"messageCount": len(messages)}, _readable(messages[:_MESSAGES_SEARCHED]))


def _readable(files: list[Path]) -> Iterator[Row]:
    for file in files:
        with suppress(EccError):
            yield read_document(file, "OpenCode message")


def _conversation(source: Path, session: Row, messages: Iterable[Row]) -> Conversation:
    reply = next((m for m in messages if m.get("role") == "assistant" and text_or_none(m.get("modelID"))), {})
    title, folder = text_or_none(session.get("title")), text_or_none(session.get("directory"))
    created, updated = _seconds(session["created"]), _seconds(session["updated"])
    objective = (title or "").strip()
    return Conversation(
        id=session["id"],
        label=title,
        folder=folder,
        branch=current_branch(folder),
        objective="" if _UNTITLED.match(objective) else abridged(objective),
        touched_at=updated,
        artifacts={
            "sessionFile": str(source),
            "projectId": text_or_none(session.get("projectID")),
            "version": text_or_none(session.get("version")),
            "model": reply.get("modelID"),
            "provider": text_or_none(reply.get("providerID")),
            "title": title,
            "createdAt": None if created is None else iso(created),
            "updatedAt": None if updated is None else iso(updated),
            "messageCount": session["messageCount"],
        },
    )


def _seconds(milliseconds: Any) -> float | None:
    usable = type(milliseconds) in (int, float) and 0 <= milliseconds < _LATEST_MILLISECONDS
    return milliseconds / 1000 if usable else None
