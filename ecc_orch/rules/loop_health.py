"""Whether an agent's loop is stuck, judged from its transcript's digest."""

from collections.abc import Iterator
from typing import ClassVar

from msgspec import Struct

from ecc_orch.transcripts.digest import RECENT_CALLS, Digest, FinishedCall
from ecc_state.clock import iso
from ecc_state.text import one_line, shorten

MIN_ROUNDS = 3
MIN_REPEATED_CALLS = 5
MAX_CYCLE_LENGTH = RECENT_CALLS // MIN_ROUNDS


class Limits(Struct, frozen=True):
    tool_timeout_seconds: float = 1800
    wake_grace_multiplier: float = 2


class Signal(Struct, frozen=True, rename="camel"):
    """A subclass's fields are the signal's JSON keys."""

    type: ClassVar[str]

    def describe(self) -> str:
        """A short reason, the same for as long as the episode lasts."""
        raise NotImplementedError


class WakeOverdue(Signal, frozen=True):
    type = "schedule_wakeup_overdue"
    delay_seconds: float
    due_at: str
    overdue_seconds: int
    scheduled_at: str
    tool_use_id: str

    def describe(self) -> str:
        return f"did not wake at {self.due_at}"


class _Unanswered(Signal, frozen=True):
    age_seconds: int
    command: str | None
    started_at: str
    threshold_seconds: float
    tool_use_id: str


class PendingBash(_Unanswered, frozen=True):
    type = "pending_bash_tool_result"

    def describe(self) -> str:
        return f"no result from `{shorten(one_line(self.command), 60)}`" if self.command else "no result from Bash"


class PendingTool(_Unanswered, frozen=True):
    type = "pending_tool_result"
    name: str

    def describe(self) -> str:
        return f"no result from {one_line(self.name)}"


class RepeatedCalls(Signal, frozen=True):
    type = "repeated_tool_calls"
    cycle_length: int
    count: int
    tools: list[str]

    def describe(self) -> str:
        return f"repeating {one_line(', '.join(self.tools))} with unchanged results"


class ParseErrors(Signal, frozen=True, omit_defaults=True):
    type = "transcript_parse_errors"
    count: int
    oversized_lines: int = 0

    def describe(self) -> str:
        return "some transcript lines could not be parsed"


def signals(digest: Digest, now: float, limits: Limits) -> list[Signal]:
    found = [*_overdue_wake(digest, now, limits), *_unanswered_calls(digest, now, limits), *_repetition(digest)]
    if digest.parse_errors:
        found.append(ParseErrors(digest.parse_errors, digest.oversized_lines))
    return found


def age_seconds(since: float, now: float) -> int:
    return max(0, _milliseconds(now - since) // 1000)


def _milliseconds(seconds: float) -> int:
    """Times are exact to the millisecond, but their differences as floats are not."""
    return round(seconds * 1000)


def _overdue_wake(digest: Digest, now: float, limits: Limits) -> Iterator[Signal]:
    wake, progress = digest.latest_wake, digest.last_progress_at
    if wake is None or (progress is not None and _milliseconds(progress - wake.due_at) >= 0):
        return
    allowed = _milliseconds(wake.due_at - wake.scheduled_at) * limits.wake_grace_multiplier
    if _milliseconds(now - wake.scheduled_at) >= allowed:
        overdue = age_seconds(wake.due_at, now)
        yield WakeOverdue(wake.delay_seconds, iso(wake.due_at), overdue, iso(wake.scheduled_at), wake.call_id)


def _unanswered_calls(digest: Digest, now: float, limits: Limits) -> Iterator[Signal]:
    for call_id, call in digest.pending.items():
        if call.started_at is None or call.kind == "wake":
            continue
        age = age_seconds(call.started_at, now)
        if age >= limits.tool_timeout_seconds:
            facts = (age, call.command, iso(call.started_at), limits.tool_timeout_seconds, call_id)
            yield PendingBash(*facts) if call.kind == "shell" else PendingTool(*facts, call.name)


def _repetition(digest: Digest) -> Iterator[Signal]:
    for length in range(1, MAX_CYCLE_LENGTH + 1):
        count = _cycling_tail(digest.recent, length)
        if count >= max(MIN_REPEATED_CALLS, MIN_ROUNDS * length):
            cycle = digest.recent[-length:]
            if not _is_trying_something_else(digest, cycle):
                yield RepeatedCalls(length, count, sorted({call.name for call in cycle}))
            return


def _cycling_tail(calls: list[FinishedCall], length: int) -> int:
    """How many of the last calls follow one cycle of that length."""
    count = length
    while count < len(calls) and calls[-count - 1] == calls[length - count - 1]:
        count += 1
    return min(count, len(calls))


def _is_trying_something_else(digest: Digest, cycle: list[FinishedCall]) -> bool:
    """The agent's latest act was to start a call from outside the cycle."""
    newest = next(reversed(digest.pending.values()), None)
    return (
        newest is not None
        and newest.started_at == digest.last_progress_at
        and not any((call.name, call.fingerprint) == (newest.name, newest.fingerprint) for call in cycle)
    )
