"""The `ecc.loop-status.v1` document."""

import errno
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec

from ecc_orch.agents import claude_transcript
from ecc_orch.rules import loop_health
from ecc_orch.rules.loop_health import Limits, Signal
from ecc_orch.transcripts.digest import Digest, PendingCall, Wake
from ecc_orch.transcripts.discovery import newest_transcripts
from ecc_orch.transcripts.jsonl import MAX_LINE_BYTES
from ecc_orch.transcripts.read_ahead import read_ahead
from ecc_state.clock import iso

Document = dict[str, Any]

_INTERRUPT = "Open the transcript or interrupt the parked session; "
# The first that applies is shown. ECC's own come first, so that its users' scripts see the same advice.
_ACTIONS = {
    loop_health.PendingBash: _INTERRUPT + "the Bash result appears stale.",
    loop_health.WakeOverdue: _INTERRUPT + "the scheduled wake is overdue.",
    loop_health.ParseErrors: "Inspect the transcript; some JSONL lines could not be parsed.",
    loop_health.RepeatedCalls: "Interrupt or redirect the session; it repeats the same calls with the same results.",
    loop_health.PendingTool: _INTERRUPT + "a tool call has gone unanswered.",
}
_NO_ACTION = "No stale ScheduleWakeup or Bash waits detected."


def build_report(home: Path | None, transcripts: Sequence[Path], limit: int, limits: Limits, now: float) -> Document:
    """Report on `transcripts`, or if there are none, on the `limit` newest that Claude Code keeps for `home`."""
    errors: list[Document] = []
    root = _absolute(claude_transcript.projects_folder(home))
    paths = [_absolute(path) for path in transcripts] or newest_transcripts(
        root, limit, lambda path, error: errors.append(_error(path, error, "scandir"))
    )
    read_ahead(claude_transcript.reader, paths)
    sessions = []
    for path in paths:
        try:
            sessions.append(_session(path, claude_transcript.read(path), now, limits))
        except OSError as error:
            errors.append(_error(str(path), error, "open"))
    sessions.sort(key=lambda session: (session["state"] == "attention", session["lastEventAt"] or ""), reverse=True)
    return {
        "generatedAt": iso(now),
        "errors": errors,
        "schemaVersion": "ecc.loop-status.v1",
        "sessions": sessions,
        "source": {
            "bashTimeoutSeconds": _plain(limits.tool_timeout_seconds),
            "homeDir": str(_absolute(home or Path.home())),
            "limit": limit,
            "transcriptCount": len(paths),
            "transcriptRoot": str(root),
            "wakeGraceMultiplier": _plain(limits.wake_grace_multiplier),
        },
    }


def exit_code(report: Document) -> int:
    if any(session["state"] == "attention" for session in report["sessions"]):
        return 2
    return 1 if report["errors"] else 0


def _session(path: Path, digest: Digest, now: float, limits: Limits) -> Document:
    signals = loop_health.signals(digest, now, limits)
    return {
        "eventCount": digest.events,
        "lastEventAt": _time(digest.last_event_at),
        "latestWake": _wake(digest.latest_wake) if digest.latest_wake else None,
        "parseErrors": digest.parse_errors,
        "pendingTools": [_pending(call_id, call, now) for call_id, call in digest.pending.items()],
        "projectSlug": path.parent.name,
        "recommendedAction": _action(signals, digest),
        "sessionId": digest.conversation_id or path.name.removesuffix(".jsonl"),
        "signals": [_signal(signal) for signal in signals],
        "state": "attention" if signals else "ok",
        "transcriptPath": str(path),
    }


def _wake(wake: Wake) -> Document:
    return {
        "delaySeconds": _plain(wake.delay_seconds),
        "dueAt": iso(wake.due_at),
        "reason": wake.reason,
        "scheduledAt": iso(wake.scheduled_at),
        "toolUseId": wake.call_id,
    }


def _pending(call_id: str, call: PendingCall, now: float) -> Document:
    return {
        "command": call.command,
        "input": call.input,
        "name": call.name,
        "startedAt": _time(call.started_at),
        "toolUseId": call_id,
        "ageSeconds": None if call.started_at is None else loop_health.age_seconds(call.started_at, now),
    }


def _signal(signal: Signal) -> Document:
    return {key: _plain(value) for key, value in msgspec.to_builtins(signal).items()} | {"type": signal.type}


def _action(signals: list[Signal], digest: Digest) -> str:
    raised = set(map(type, signals))
    action = next((text for kind, text in _ACTIONS.items() if kind in raised), _NO_ACTION)
    if digest.oversized_lines:
        limit = MAX_LINE_BYTES // 2**20
        return f"{action} Skipped {digest.oversized_lines} line(s) of over {limit} MB, not counting long strings."
    return action


def _error(path: str, error: OSError, operation: str) -> Document:
    """Worded as Node words it, for scripts that match on the message."""
    code = errno.errorcode.get(error.errno or 0)
    cause = f"{(error.strerror or str(error)).lower()}, {operation} '{path}'"
    if code == "EISDIR":
        cause = "illegal operation on a directory, read"
    return {"code": code, "message": f"{code}: {cause}", "transcriptPath": path}


def _absolute(path: Path) -> Path:
    return Path(os.path.abspath(path))


def _time(seconds: float | None) -> str | None:
    return None if seconds is None else iso(seconds)


def _plain(value: object) -> object:
    """Whole numbers print as `60`, not `60.0`."""
    return int(value) if isinstance(value, float) and value.is_integer() else value
