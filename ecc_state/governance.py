"""Permission requests, budget stops and gates as governance events, open for as long as the worker waits."""

import json
import os

from ecc_state.clock import now_iso
from ecc_state.pipelines import Gate
from ecc_state.records import Worker
from ecc_state.sql import governance as sql
from ecc_state.statuses import EVENT_TYPES
from ecc_state.store import Store


def decide(store: Store, worker: Worker, gate: Gate, status: str, words: str) -> None:
    """Record the answer at a gate as a decision, and as the resolution of its event."""
    store.execute(sql.RESOLVE, session=worker.session_id, uid=worker.uid, now=now_iso(), how=status)
    store.execute(
        sql.DECIDE,
        id=f"{gate.id}-rejected-{worker.attempt}" if status == "rejected" else gate.id,  # it can be opened again
        session_id=worker.session_id,
        title=f"{gate.title} [{gate.subject}]",
        rationale=words or f"{status} at the {gate.kind} gate",
        alternatives=json.dumps(["approve", "revise", "reject"]),
        supersedes=None,
        status=status,
        created_at=now_iso(),
    )


def follow(store: Store, before: Worker, after: Worker) -> None:
    if (before.attention, before.reason) == (after.attention, after.reason):
        return
    if before.attention in EVENT_TYPES:
        how = "answered" if after.pid else "torn-down" if not after.standing else after.state
        store.execute(sql.RESOLVE, session=after.session_id, uid=after.uid, now=now_iso(), how=how)
    if after.attention in EVENT_TYPES:
        store.execute(
            sql.OPEN,
            id=f"gov-{os.urandom(6).hex()}",
            session_id=after.session_id,
            event_type=EVENT_TYPES[after.attention],
            payload=json.dumps({"worker": after.id, "uid": after.uid, "reason": after.reason}),
            resolved_at=None,
            resolution=None,
            created_at=now_iso(),
        )
