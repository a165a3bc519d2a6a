"""Keeping the snapshots that were taken of a session, as ECC's `ecc.session.recording.v1`."""

import fcntl
import json
import os
import re
import zlib
from contextlib import suppress
from pathlib import Path

from ecc_state.clock import now_iso
from ecc_state.files import write_atomically
from ecc_state.home import private_dir
from ecc_state.store import Row

MAX_HISTORY = 100
MAX_HISTORY_BYTES = 2 * 2**20
_MAX_NAME = 200


def record(snapshot: Row) -> None:
    """Raises OSError."""
    folder = _root() / snapshot["adapterId"]
    folder.mkdir(mode=0o700, exist_ok=True)
    path = folder / _file_name(snapshot["session"]["id"])
    lock = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX)  # or two commands at once would lose one's entry
        write_atomically(path, json.dumps(_extended(_earlier(path), snapshot)) + "\n")
    finally:
        os.close(lock)


def _root() -> Path:
    """Not in the shared temporary folder by default, where another user could have made it first."""
    if chosen := os.environ.get("ECC_SESSION_RECORDING_DIR"):
        os.makedirs(chosen, mode=0o700, exist_ok=True)
        return Path(chosen)
    return private_dir("recordings")


def _file_name(session_id: str) -> str:
    name = re.sub(r"[^A-Za-z0-9._-]+", "_", session_id).strip("_") or "unknown"
    if len(name) > _MAX_NAME or not session_id.isascii():
        name = f"{name[:_MAX_NAME]}-{zlib.crc32(ascii(session_id).encode()):08x}"
    return f"{name}.json"


def _earlier(path: Path) -> Row:
    """A damaged recording starts afresh."""
    with suppress(FileNotFoundError, ValueError, RecursionError):
        found = json.loads(path.read_bytes())
        if isinstance(found, dict) and isinstance(found.get("history"), list):
            return found
    return {"history": []}


def _extended(earlier: Row, snapshot: Row) -> Row:
    now = now_iso()
    history = earlier["history"]
    if earlier.get("latest") != snapshot:
        history = _bounded([*history, {"recordedAt": now, "snapshot": snapshot}])
    return {
        "schemaVersion": "ecc.session.recording.v1",
        "adapterId": snapshot["adapterId"],
        "sessionId": snapshot["session"]["id"],
        "createdAt": earlier.get("createdAt") or now,
        "updatedAt": now,
        "latest": snapshot,
        "history": history,
    }


def _bounded(history: list[Row]) -> list[Row]:
    """The newest entries that fit, and always the last."""
    kept: list[Row] = []
    size = 0
    for entry in reversed(history[-MAX_HISTORY:]):
        size += len(json.dumps(entry))
        if kept and size > MAX_HISTORY_BYTES:
            break
        kept.append(entry)
    return kept[::-1]
