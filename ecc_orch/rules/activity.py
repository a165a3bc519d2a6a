"""What a live worker is doing and whether it needs the operator, from its agent's events and its loop health."""

from typing import Any

from ecc_orch.rules.observation import Observation
from ecc_state.records import Worker

_FROM_HEALTH = ("stuck", "loop")


def activity_changes(worker: Worker, seen: Observation) -> dict[str, Any]:
    """Only the fields that differ from the record."""
    wanted: dict[str, Any] = {}
    for event in seen.events:
        if event.conversation_id:
            wanted |= {"conversation_id": event.conversation_id, "transcript": event.transcript}
        # A headless agent never waits for anyone: what it may not do is denied, and when its turn ends it exits.
        if event.activity and worker.active and not (event.attention and worker.spec.mode == "headless"):
            wanted |= {"activity": event.activity, "attention": event.attention, "reason": event.reason}
    # What the agent says it is waiting for explains more than its transcript's silence, and so comes first.
    attention = wanted.get("attention", worker.attention)
    if worker.state == "running" and seen.health and attention in (None, *_FROM_HEALTH):
        verdict = seen.health
        if verdict.attention or attention:
            wanted |= {"attention": verdict.attention, "reason": verdict.reason}
    return {name: value for name, value in wanted.items() if value != getattr(worker, name)}
