"""Usage in Codex's rollouts. Newer ones record each response; older ones only a running total."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from msgspec import Struct, field, structs

from ecc_orch.usage.ledger import (
    MAX_REQUEST_TOKENS,
    UNKNOWN_MODEL,
    Ledger,
    LedgerReader,
    text_of,
    without_history,
)
from ecc_orch.usage.request import Request
from ecc_state.clock import recorded_time

_THREAD_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_SKILL_FILE = re.compile(r"(?:^|/)skills/(?:.*/)?([^/]+)/SKILL\.md$")
_NAMED_SKILL = re.compile(r"<skill>\s*<name>([^<]+)</name>")


class _Usage(Struct, frozen=True, gc=False):
    input_tokens: int = 0  # includes both kinds of cached
    cached_input_tokens: int = 0
    cache_write_input_tokens: int = 0
    output_tokens: int = 0  # includes reasoning


class _Rollout(Ledger):
    thread: str | None = None
    forked_from: str | None = None
    children: dict[str, None] = field(default_factory=dict)
    model: str = UNKNOWN_MODEL
    itemised: bool = False
    running: _Usage = _Usage()


class _Totals(Struct, gc=False):
    total_token_usage: _Usage | None = None
    last_token_usage: _Usage | None = None
    model_context_window: int | None = None


class _Item(Struct, gc=False):
    type: Any = None
    id: Any = None
    kind: Any = None
    tool: Any = None
    agent_thread_id: Any = None
    receiver_thread_ids: list[str] | None = None
    parsed_cmd: list[dict[str, Any]] | None = None
    exit_code: Any = None
    aggregated_output: Any = None
    content: Any = None


class _Payload(Struct, gc=False):
    type: Any = None
    id: Any = None
    forked_from_id: str | None = None
    thread_id: str | None = None
    new_thread_id: str | None = None
    response_id: str | None = None
    model: Any = None
    usage: _Usage | None = None
    info: _Totals | None = None
    item: _Item | None = None
    started_at_ms: float | None = None
    role: Any = None
    content: Any = None
    last_agent_message: Any = None
    model_context_window: int | None = None


class _Record(Struct, gc=False):
    type: str | None = None
    timestamp: str | None = None
    payload: _Payload | None = None


def ledgers(transcript: Path, conversation_id: str) -> list[Ledger]:
    rollouts = {transcript: _reader.read(transcript).checked(transcript)}
    paths = [transcript]
    for parent in paths:
        for child in rollouts[parent].children:
            if (path := _find(child, parent)) and path not in rollouts:
                with suppress(FileNotFoundError):
                    rollouts[path] = _reader.read(path).checked(path)
                    paths.append(path)
    return [_without_replay(rollout, path) for path, rollout in rollouts.items()]


def _without_replay(rollout: _Rollout, path: Path) -> Ledger:
    """Running totals have no id. Those that a fork replays are the ones that its parent also reached."""
    if not rollout.forked_from or not (parent := _find(rollout.forked_from, path)) or parent == path:
        return rollout
    return without_history([rollout], [_reader.read(parent)])[0]


_found: dict[tuple[str, Path], Path] = {}


def _find(thread: str, relative: Path) -> Path | None:
    """Rollouts are filed by local day, and a thread's id begins with the time of its start."""
    if (known := _found.get((thread, relative))) and known.exists():
        return known
    if not _THREAD_ID.fullmatch(thread):
        return None
    folders = [relative.parent]
    with suppress(ValueError, OverflowError, IndexError):
        start = datetime.fromtimestamp(int(thread[:8] + thread[9:13], 16) / 1000, UTC)
        folders += [relative.parents[3] / f"{start + timedelta(days):%Y/%m/%d}" for days in (0, -1, 1)]
    for folder in folders:
        for path in folder.glob(f"rollout-*{thread}.jsonl"):
            _found[thread, relative] = path
            return path
    return None


def _fold(rollout: _Rollout, records: list[_Record]) -> None:
    for record in records:
        if not (payload := record.payload):
            continue
        at = recorded_time(record.timestamp)
        if record.type == "session_meta":
            _header(rollout, payload)
        elif record.type == "turn_context" and isinstance(payload.model, str):
            rollout.model = payload.model
        elif record.type == "token_usage_record" and payload.usage:
            rollout.itemised = True
            if _is_own(rollout, payload):
                request = _request(text_of(payload.model) or rollout.model, at, payload.usage)
                rollout.add(payload.response_id or repr(request), request)
        elif record.type == "event_msg" and _is_own(rollout, payload):
            _event(rollout, payload, at)
        elif payload.role == "user" and (named := _NAMED_SKILL.match(text_of(payload.content))):
            key = f"codex:{payload.id or record.timestamp}:{named[1]}"
            rollout.start_skill(key, named[1], None, at)
            rollout.finish_skill(key, None, None)


def _header(rollout: _Rollout, payload: _Payload) -> None:
    if not rollout.recognised:
        rollout.recognised = True
        rollout.thread, rollout.forked_from = text_of(payload.id) or None, payload.forked_from_id


def _is_own(rollout: _Rollout, payload: _Payload) -> bool:
    return not (payload.thread_id and rollout.thread) or payload.thread_id == rollout.thread


def _event(rollout: _Rollout, event: _Payload, at: float | None) -> None:
    if 0 < (window := (event.info or event).model_context_window or 0) < MAX_REQUEST_TOKENS:
        rollout.window = window
    if event.type == "token_count" and event.info and not rollout.itemised:
        _running_total(rollout, event.info, at)
    elif event.type == "user_message":  # older rollouts
        rollout.add_turn(str(at), at)
    elif event.type == "task_complete" and event.last_agent_message and not rollout.forked_from:
        rollout.uncounted_reply = True  # only matters if nothing at all was counted
    elif event.type == "collab_agent_spawn_end" and event.new_thread_id:
        rollout.children[event.new_thread_id] = None
    elif event.type == "item_completed" and (item := event.item):
        if item.type == "SubAgentActivity" and item.kind == "started":
            rollout.children[str(item.agent_thread_id)] = None
        elif item.type == "CollabAgentToolCall" and item.tool == "spawn_agent":
            rollout.children |= dict.fromkeys(item.receiver_thread_ids or ())
        elif item.type == "UserMessage":
            rollout.prompt = text_of(item.content)
            rollout.add_turn(str(at), at)
        elif item.type == "CommandExecution":
            _skill_reads(rollout, item, event.started_at_ms / 1000 if event.started_at_ms else at, at)


def _running_total(rollout: _Rollout, totals: _Totals, at: float | None) -> None:
    total = totals.total_token_usage
    if total and total != rollout.running:
        now, before = structs.astuple(total), structs.astuple(rollout.running)
        step = totals.last_token_usage or _Usage(*(max(0, a - b) for a, b in zip(now, before, strict=True)))
        rollout.add(str(now), _request(rollout.model, at, step))
        rollout.running = total


def _request(model: str, at: float | None, usage: _Usage) -> Request:
    read, written = usage.cached_input_tokens, usage.cache_write_input_tokens
    return Request(model, at, max(0, usage.input_tokens - read - written), usage.output_tokens, read, written)


def _skill_reads(rollout: _Rollout, command: _Item, start: float | None, end: float | None) -> None:
    """Codex has no skill tool: the model takes a skill up by reading its file."""
    for step in command.parsed_cmd or ():
        if step.get("type") == "read" and (file := _SKILL_FILE.search(str(step.get("path")))):
            key = f"codex:{command.id}:{file[1]}"
            rollout.start_skill(key, file[1], None, start)
            rollout.finish_skill(key, text_of(command.aggregated_output) if command.exit_code else None, end)


_reader = LedgerReader("codex-usage-3", _Record, _fold, _Rollout)
