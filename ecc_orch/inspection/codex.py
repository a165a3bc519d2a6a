"""The `codex-worktree` adapter."""

import os
import re
import sys
from pathlib import Path
from typing import Any

from msgspec import Raw, Struct

from ecc_orch.agents import homes
from ecc_orch.inspection.conversation import (
    Conversation,
    NotObject,
    Origin,
    abridged,
    current_branch,
    message_text,
    records_in,
    text_or_none,
)
from ecc_orch.transcripts.discovery import newest_transcripts
from ecc_state.clock import recorded_time
from ecc_state.errors import EccError
from ecc_state.store import Row

_ORIGIN = Origin("codex-worktree", "codex-worktree", "codex")
_LEADING_ID = re.compile(r"\A[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}\s*", re.IGNORECASE)
# Codex puts its own instructions and a description of the machine in the user's first messages.
_INJECTED = re.compile(r"\A[#<]|<cwd>|AGENTS\.md instructions")


class _Payload(Struct, gc=False):
    type: Any = None
    role: Any = None
    content: Raw = Raw(b"null")
    id: Any = None
    cwd: Any = None
    model: Any = None
    model_provider: Any = None
    originator: Any = None
    cli_version: Any = None
    timestamp: Any = None


class _Record(Struct, gc=False):
    type: Any = None
    timestamp: Any = None
    payload: _Payload | NotObject = None


def inspect(name: str) -> Row:
    if _is_rollout(Path(name)) and os.path.isfile(name):
        return inspect_file(os.path.abspath(name))
    folder = _sessions_folder()
    for path in newest_transcripts(folder, sys.maxsize, on_error=lambda *_: None):
        if _is_rollout(path) and (name == "latest" or name in path.name):
            return _read(path).as_snapshot(_ORIGIN, "codex-worktree", name)
    raise EccError(f'found no Codex session for "{name}" in {folder}', "CODEX_SESSIONS_DIR names another folder")


def inspect_file(path: str) -> Row:
    return _read(Path(path)).as_snapshot(_ORIGIN, "codex-rollout-file", path)


def _sessions_folder() -> Path:
    usual = Path(homes.codex(os.environ), "sessions")
    return Path(os.path.abspath(os.environ.get("CODEX_SESSIONS_DIR") or usual))


def _is_rollout(path: Path) -> bool:
    return path.name.startswith("rollout-") and path.suffix == ".jsonl"


def _read(path: Path) -> Conversation:
    count, objective = 0, ""
    header = model = touched_at = None
    for record in records_in(path, _Record):
        count += 1
        if not isinstance(record, _Record):
            continue
        touched_at = recorded_time(record.timestamp) or touched_at
        payload = record.payload
        if not isinstance(payload, _Payload):
            continue
        if record.type == "session_meta":
            header = header or payload
        elif record.type == "turn_context":
            model = model or text_or_none(payload.model)
        elif not objective and (payload.type, payload.role) == ("message", "user"):
            text = _LEADING_ID.sub("", message_text(payload.content))
            objective = "" if _INJECTED.search(text) else abridged(text)
    header = header or _Payload()
    folder = text_or_none(header.cwd)
    return Conversation(
        id=text_or_none(header.id) or path.stem,
        label=None,
        folder=folder,
        branch=current_branch(folder),
        objective=objective,
        touched_at=touched_at or path.stat().st_mtime,
        artifacts={
            "sessionFile": str(path),
            "model": model or text_or_none(header.model) or text_or_none(header.model_provider),
            "originator": text_or_none(header.originator),
            "cliVersion": text_or_none(header.cli_version),
            "startedAt": text_or_none(header.timestamp),
            "recordCount": count,
        },
    )
