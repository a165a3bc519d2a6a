"""What a transcript amounts to, whichever agent wrote it. Times are seconds since 1970."""

import json
import math
from typing import Any, Literal

from msgspec import Struct

MAX_PENDING_CALLS = 1000
MAX_INPUT_BYTES = 64 * 1024
MAX_INPUT_DEPTH = 100
RECENT_CALLS = 18

_INPUT_DECODER = json.JSONDecoder(parse_float=lambda text: float(text) if math.isfinite(float(text)) else None)

ToolKind = Literal["shell", "wake", "other"]


class PendingCall(Struct, gc=False):
    """A tool call that has no result yet."""

    name: str
    kind: ToolKind
    started_at: float | None
    fingerprint: int
    input_json: bytes

    @property
    def input(self) -> Any:
        return parse_input(self.input_json)

    @property
    def command(self) -> str | None:
        given = self.input
        command = given.get("command") if isinstance(given, dict) else None
        if isinstance(command, list):
            return ",".join(map(str, command))
        return str(command) if command else None


class FinishedCall(Struct, frozen=True, gc=False):
    """A call and its result, as fingerprints: enough to tell a repeat, and none of their text."""

    name: str
    fingerprint: int
    result: int


class Wake(Struct, gc=False):
    """The agent's request to be woken later."""

    call_id: str
    scheduled_at: float
    delay_seconds: float
    due_at: float
    reason: str | None


class Digest(Struct):
    conversation_id: str | None = None
    events: int = 0
    parse_errors: int = 0
    oversized_lines: int = 0  # these are among the parse errors
    last_event_at: float | None = None
    last_progress_at: float | None = None
    latest_wake: Wake | None = None
    pending: dict[str, PendingCall] = {}  # by call id, oldest first
    recent: list[FinishedCall] = []  # the last of the turn in progress, oldest first


def parse_input(input_json: bytes) -> Any:
    """A tool's input, or `{}` if it could not be written out as JSON again."""
    try:
        given = _INPUT_DECODER.decode(input_json.decode(errors="replace"))
    except (ValueError, RecursionError):
        return {}
    return given if given and _is_shallow(given, MAX_INPUT_DEPTH) else {}


def _is_shallow(value: object, depth: int) -> bool:
    children = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return not children or (depth > 0 and all(_is_shallow(child, depth - 1) for child in children))
