"""Codex's conversations."""

import re
import time
from collections.abc import Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import Any

from msgspec import Struct, field

from ecc_orch.agents import homes
from ecc_orch.conversations.formats import stored
from ecc_orch.conversations.formats.base import Format, Outline, Presence
from ecc_orch.conversations.formats.outlining import Draft, NotObject, text_in, with_subagents
from ecc_orch.conversations.formats.stored import Record
from ecc_orch.transcripts.reader import StateReader

_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_SYSTEM_CONFIG = Path("/etc/codex/config.toml")

# What stays. Resuming takes up the sandbox, the approval policy, the folders and the model from the other kinds.
_SAID = ("response_item", "event_msg", "compacted", "token_usage_record", "inter_agent_communication_metadata")
_SETTING_EVENTS = ("thread_settings_applied", "session_configured", "thread_goal_updated")
_DESCRIPTION = ("timestamp", "originator", "cli_version", "history_mode", "context_window", "git")
_NOTHING = {"type": "world_state", "payload": {"full": False, "state": {}}}


class _Outline(Draft):
    subagents: set[str] = field(default_factory=set)


class _Change(Struct, gc=False):
    move_path: Any = None


class _Item(Struct, gc=False):
    type: Any = None
    content: Any = None
    status: Any = None
    changes: dict[str, _Change] | NotObject = None
    agent_thread_id: Any = None


class _Payload(Struct, gc=False):
    type: Any = None
    cwd: Any = None
    item: _Item | NotObject = None
    # Older releases have events in place of items.
    message: Any = None
    success: Any = None
    changes: dict[str, _Change] | NotObject = None


class _Record(Struct, gc=False):
    type: Any = None
    timestamp: Any = None
    payload: _Payload | NotObject = None


class Codex(Format):
    program = "codex"
    # The shared daemon may still hold the copy that was replaced. Without `--cd` it may ask which folder to use.
    resume_arguments = ("resume", "--no-daemon", "--cd", ".")

    def outline(self, transcript: Path, conversation_id: str) -> Outline:
        outline = _reader.read(transcript)
        sessions = transcript.parent.parent.parent.parent
        rollouts = sessions.glob("*/*/*/rollout-*.jsonl") if outline.subagents and sessions.name == "sessions" else ()
        return with_subagents(outline, (one for one in rollouts if one.stem[-36:] in outline.subagents), _reader.read)

    def _takes(self, conversation_id: str) -> bool:
        return bool(_UUID.fullmatch(conversation_id))

    def _restore(self, conversation_id: str, content: Path, folder: Path, env: Mapping[str, str]) -> Path:
        home, name = Path(homes.codex(env)), f"rollout-*T??-??-??-{conversation_id}.jsonl"
        copies = sorted(home.glob(f"sessions/*/*/*/{name}"))
        new = home / time.strftime(f"sessions/%Y/%m/%d/rollout-%Y-%m-%dT%H-%M-%S-{conversation_id}.jsonl")
        settings = _settings(home)
        harmless = _harmless(content, conversation_id, folder, settings.get("model_provider", "openai"))
        path = stored.install(
            copies[0] if copies else new, harmless, [*copies, *home.glob(f"archived_sessions/{name}")]
        )
        databases = Path(settings.get("sqlite_home") or env.get("CODEX_SQLITE_HOME") or home).expanduser()
        _forget(databases, conversation_id, path)
        return path

    def presence(self, conversation_id: str, folder: str, last_written: float, env: Mapping[str, str]) -> Presence:
        from ecc_orch.system.processes import has_open, running

        locks = Path(homes.codex(env), "thread-writer-locks")
        if not locks.is_dir():  # older releases have none
            return super().presence(conversation_id, folder, last_written, env)
        lock = locks / f"{conversation_id}.lock"
        try:
            taken_at = lock.stat().st_mtime
        except FileNotFoundError:
            return "gone"
        # To try the lock would be to keep Codex from taking it just then.
        if any(has_open(one.pid, lock) for one in running(self.program, max(taken_at, last_written))):
            return "running"
        return "killed" if lock.exists() else "gone"


def _settings(home: Path) -> Record:
    from ecc_orch.documents import read_document

    files = (path for path in (_SYSTEM_CONFIG, home / "config.toml") if path.is_file())
    return {key: value for path in files for key, value in read_document(path, "Codex settings").items()}


def _forget(databases: Path, conversation_id: str, rollout: Path) -> None:
    """Codex indexes a rollout by offsets, and would show the copy that was replaced. It makes these rows again."""
    from ecc_state.foreign import delete_rows, read_rows

    for pattern, column in (("thread_history_*.sqlite", "thread_id"), ("turn_metadata_*.sqlite", "rollout")):
        for database in databases.glob(pattern):
            delete_rows(database, column, conversation_id)
    elsewhere = "SELECT 1 FROM threads WHERE id = :id AND rollout_path != :path"
    for database in databases.glob("state_*.sqlite"):
        if read_rows(database, elsewhere, id=conversation_id, path=str(rollout)):
            delete_rows(database, "id", conversation_id)


def _harmless(content: Path, conversation_id: str, folder: Path, provider: str) -> Iterator[Record]:
    """One record for each, so that a checkpoint's place in the transcript stays what it was."""
    records = stored.records(content)
    first = next(records, {})
    described = stored.object_in(first.get("payload"))
    if first.get("type") != "session_meta" or described.get("id") != conversation_id:
        raise stored.not_its_transcript()
    ours = {"id": conversation_id, "session_id": conversation_id, "cwd": str(folder), "source": "cli"}
    first["payload"] = ours | {"model_provider": provider} | stored.only(described, _DESCRIPTION)
    for ordinal, record in enumerate(chain([first], map(_without_settings, records))):
        number = {"ordinal": ordinal} if "ordinal" in first else {}  # a fork's do not begin at 0
        yield stored.only(record, ("timestamp", "type", "payload", "metadata")) | number


def _without_settings(record: Record) -> Record:
    payload = stored.object_in(record.get("payload"))
    if record.get("type") not in _SAID or payload.get("type") in _SETTING_EVENTS:
        return record | _NOTHING
    return record | {"payload": stored.without(payload, ["resume_metadata"])}


def _fold(outline: _Outline, records: list[_Record]) -> None:
    for record in records:
        outline.add_time(record.timestamp)
        payload = record.payload
        if type(payload) is not _Payload:
            continue
        if record.type == "event_msg":
            _event(outline, payload)
        elif record.type in ("session_meta", "turn_context") and isinstance(payload.cwd, str):
            outline.folder = payload.cwd


def _event(outline: _Outline, event: _Payload) -> None:
    item = event.item if event.type == "item_completed" and type(event.item) is _Item else _Item()
    if event.type in ("task_started", "task_complete", "turn_aborted"):
        outline.mid_turn = event.type == "task_started"
    elif event.type == "user_message" or item.type == "UserMessage":
        outline.add_prompt(text_in(event.message or item.content) or "[image]")
    elif item.type == "SubAgentActivity":
        outline.subagents.add(str(item.agent_thread_id))
    elif (event.type == "patch_apply_end" and event.success) or (item.type, item.status) == ("FileChange", "completed"):
        changes = event.changes or item.changes
        for path, change in changes.items() if isinstance(changes, dict) else ():
            outline.add_file(path)
            outline.add_file(change.move_path)


_reader = StateReader("codex-outline-1", _Record, _fold, _Outline)
FORMAT = Codex()
