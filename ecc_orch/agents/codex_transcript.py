"""Codex's transcript format, the rollout."""

import json
import re
from typing import Any

from msgspec import Raw, Struct, field

from ecc_orch.transcripts.calls import Calls
from ecc_orch.transcripts.digest import Digest, ToolKind, parse_input
from ecc_orch.transcripts.reader import StateReader
from ecc_state.clock import recorded_time
from ecc_state.text import shorten

_SHELL = "exec_command"
_KINDS: dict[str, ToolKind] = {_SHELL: "shell", "shell": "shell", "shell_command": "shell"}
_POLLS = ("wait", "wait_agent", "write_stdin")
# Newer models have one tool, `exec`, whose input is JavaScript that calls the others.
_INNER_TOOL = re.compile(r"\btools\.(\w+)\(")
_INNER_COMMAND = re.compile(r"""\bcmd["']?\s*:\s*("(?:[^"\\]|\\.)*")""")
# These differ on every run of the same command.
_NOISE = re.compile(rb'(?:Wall time:?|Chunk ID:|(?:chunk_id|wall_time_seconds|duration_seconds)[\\": ]+) ?[\da-f.+-]+')


class Rollout(Digest):
    """Beside the digest, how the last turn ended."""

    is_subagent: bool = False
    ended_at: float | None = None
    last_message: str | None = None
    error: str | None = None
    busy_subagents: set[str] = field(default_factory=set)


class _Detail(Struct, gc=False):
    """A finished item, or an error."""

    type: Any = None
    kind: Any = None
    agent_thread_id: Any = None
    message: Any = None


_NotObject = str | float | bool | list[Raw] | None


class _Payload(Struct, gc=False):
    type: Any = None
    id: Any = None
    parent_thread_id: Any = None
    role: Any = None
    call_id: Any = None
    name: Any = None
    input: Any = None
    arguments: Any = None
    output: Raw = Raw(b"")
    last_agent_message: Any = None
    item: _Detail | _NotObject = None
    error: _Detail | _NotObject = None


class _Record(Struct, gc=False):
    type: Any = None
    timestamp: Any = None
    payload: _Payload | _NotObject = None


def _fold(rollout: Rollout, records: list[_Record]) -> None:
    calls = Calls(rollout, _KINDS)
    for record in records:
        rollout.last_event_at = recorded_time(record.timestamp) or rollout.last_event_at
        payload = record.payload
        if type(payload) is not _Payload:
            continue
        if record.type == "response_item":
            _response(rollout, calls, payload)
        elif payload.type in ("task_started", "task_complete", "turn_aborted"):
            _turn_boundary(rollout, payload)
            calls = Calls(rollout, _KINDS)
        elif type(payload.item) is _Detail and payload.item.type == "SubAgentActivity":
            _subagent(rollout, payload.item)
        elif record.type == "session_meta" and payload.id and not rollout.conversation_id:
            rollout.conversation_id, rollout.is_subagent = str(payload.id), bool(payload.parent_thread_id)
    calls.settle()


def _response(rollout: Rollout, calls: Calls, payload: _Payload) -> None:
    if payload.type in ("custom_tool_call", "function_call"):
        rollout.last_progress_at = rollout.last_event_at
        name, given = _call(payload)
        if name in _POLLS:  # asking after slow work again and again is waiting, not looping
            given["call"] = payload.call_id
        calls.start(str(payload.call_id), name, rollout.last_event_at, json.dumps(given).encode())
    elif payload.type in ("custom_tool_call_output", "function_call_output"):
        calls.finish(str(payload.call_id), _NOISE.sub(b"", payload.output))
    elif payload.role == "assistant":
        rollout.last_progress_at = rollout.last_event_at


def _call(payload: _Payload) -> tuple[str, dict[str, Any]]:
    name = str(payload.name)
    if payload.type == "function_call":
        parsed = parse_input(str(payload.arguments).encode())
        given = parsed if isinstance(parsed, dict) else {"input": parsed}
        return name, {"command" if key == "cmd" else key: value for key, value in given.items()}
    script = str(payload.input)
    if name == "exec" and (tool := _INNER_TOOL.search(script)):
        name = tool[1]
    if name == _SHELL and (command := _INNER_COMMAND.search(script)):
        return name, {"command": parse_input(command[1].encode()), "input": script}
    return name, {"input": script}


def _turn_boundary(rollout: Rollout, payload: _Payload) -> None:
    rollout.pending.clear()  # a call cut short by a crash is never answered
    rollout.recent.clear()
    started, said = payload.type == "task_started", payload.last_agent_message
    rollout.ended_at = None if started else rollout.last_event_at
    rollout.last_message = shorten(str(said), 1000) if said else None
    rollout.error = shorten(str(payload.error.message), 1000) if type(payload.error) is _Detail else None
    if started:
        rollout.busy_subagents.clear()  # nor is the end of a subagent that died with it recorded


def _subagent(rollout: Rollout, item: _Detail) -> None:
    if item.kind == "started":
        rollout.busy_subagents.add(str(item.agent_thread_id))
    elif item.kind != "interacted":
        rollout.busy_subagents.discard(str(item.agent_thread_id))


reader = StateReader("codex-1", _Record, _fold, Rollout)
