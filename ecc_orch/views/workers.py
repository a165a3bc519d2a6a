"""Workers as `ecc ps` shows them."""

import msgspec

from ecc_orch.output_log import last_lines
from ecc_state.records import Worker
from ecc_state.store import Row

_BY_URGENCY = ("running", "starting", "queued", "failed", "interrupted", "stopped", "completed")


def by_need(found: list[Worker]) -> list[Worker]:
    return sorted(
        found, key=lambda worker: (worker.attention is None, not worker.standing, _BY_URGENCY.index(worker.state))
    )


def parting_lines(worker: Worker) -> list[str]:
    """Read from the log when wanted, so that whatever a worker printed stays out of the store."""
    return last_lines(worker) if worker.state in ("failed", "interrupted") else []


def describe(worker: Worker) -> Row:
    return {
        "id": worker.id,
        "session": worker.session_id,
        "name": worker.name,
        "agent": worker.spec.agent,
        "state": worker.state,
        "activity": worker.activity,
        "attention": worker.attention,
        "reason": worker.reason,
        "lastLines": parting_lines(worker),
        "branch": worker.branch,
        "worktree": worker.worktree,
        "tornDown": not worker.standing,
        "pid": worker.pid,
        "exitCode": worker.exit_code,
        "restarts": worker.restarts,
        "port": worker.port,
        "host": "local",
        "conversationId": worker.conversation_id,
        "tokens": None,
        "merged": worker.merged,
        "report": msgspec.to_builtins(worker.report),
        "startedAt": worker.started_at,
        "endedAt": worker.ended_at,
    }
