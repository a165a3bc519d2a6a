"""What a live worker is doing and whether it needs the operator: from hooks, then its pane, then its loop health."""

from typing import Any

from msgspec.structs import replace

from ecc_orch.rules.observation import AgentEvent, Observation
from ecc_state.records import Worker

_FROM_HEALTH = ("stuck", "loop")
_FROM_AGENT = ("permission", "question", "trust", "idle")
_FIELDS = ("conversation_id", "transcript", "activity", "attention", "reason", "due_at", "limit_waits")
_LONGEST_LIMIT_WAIT = 900
_AFTER_RESET_SECONDS = 5


def activity_changes(worker: Worker, seen: Observation, now: float) -> dict[str, Any]:
    """Only the fields that differ from the record."""
    after = worker
    for event in seen.events:
        after = _apply(after, event, seen, now)
    if seen.look and not seen.events:
        after = _apply(after, _news_in(after, seen.look), seen, now)
    # What the agent says it is waiting for explains more than its transcript's silence, and so comes first.
    if seen.health and worker.active and after.attention in (None, *_FROM_HEALTH):
        attention = seen.health.attention
        if attention or after.attention:
            after = replace(after, attention=attention, reason=seen.health.reason if attention else None)
    return {name: getattr(after, name) for name in _FIELDS if getattr(after, name) != getattr(worker, name)}


def _news_in(worker: Worker, look: AgentEvent) -> AgentEvent:
    """A look at the pane knows less than a hook did, so it may only add to the record."""
    same = look.activity == worker.activity and not look.gave_up
    nothing_more = not look.reason or (worker.reason and look.attention == worker.attention and look.vague)
    waiting_out_limit = worker.due_at is not None and look.activity in ("idle", "rate-limited")
    idle_for_a_reason = look.activity == "idle" and (worker.attention or worker.reason or not worker.active)
    unexplained = look.attention and not (worker.attention or worker.reason)
    if waiting_out_limit or (same and ((nothing_more and not unexplained) or idle_for_a_reason)):
        return AgentEvent(look.conversation_id, look.transcript)
    return look


def _apply(worker: Worker, event: AgentEvent, seen: Observation, now: float) -> Worker:
    if event.conversation_id:
        known = worker.transcript if event.conversation_id == worker.conversation_id else None
        worker = replace(worker, conversation_id=event.conversation_id, transcript=event.transcript or known)
    # A headless agent never waits for anyone: what it may not do is denied, and when its turn ends it exits.
    moot = worker.spec.adapter and worker.spec.mode == "headless" and (event.attention or event.gave_up)
    if moot or not event.activity or not (worker.state in ("starting", "running") or worker.pid):
        return worker
    if not worker.active:
        return _after_its_report(worker, event)
    if event.gave_up and worker.due_at is None:
        return replace(
            worker,
            attention=None,
            reason=event.reason,
            **limit_wait(worker, event.resets_at, seen.limit_wait_seconds, now),
        )
    if event.gave_up:
        return worker
    # A plain command has no turns: it is at a dialog, or there is nothing to say.
    activity = event.activity if worker.spec.adapter or event.attention else None
    waits = 0 if activity == "idle" else worker.limit_waits
    busy = event.attention == "idle" and (worker.inbox or worker.checking)
    said = {"attention": None, "reason": None} if busy else {"attention": event.attention, "reason": event.reason}
    return replace(worker, activity=activity, due_at=None, limit_waits=waits, **said)


def _after_its_report(worker: Worker, event: AgentEvent) -> Worker:
    """It is still up for follow-ups. Being idle is then no news, but a dialog is."""
    activity = "idle" if event.gave_up else event.activity if worker.spec.adapter or event.attention else None
    if worker.state != "completed" or worker.attention not in (None, *_FROM_AGENT):
        return replace(worker, activity=activity)
    waiting = activity == "waiting"
    return replace(
        worker,
        activity=activity,
        attention=event.attention if waiting else None,
        reason=event.reason if waiting else None,
    )


def limit_wait(worker: Worker, resets_at: float | None, first_wait: float, now: float) -> dict[str, Any]:
    """Until the reset if that is known and still ahead. Otherwise twice as long as the last time."""
    guess = now + min(first_wait * 2 ** min(worker.limit_waits, 20), _LONGEST_LIMIT_WAIT)
    due_at = resets_at + _AFTER_RESET_SECONDS if resets_at and resets_at > now else guess
    return {"activity": "rate-limited", "due_at": due_at, "limit_waits": worker.limit_waits + 1}
