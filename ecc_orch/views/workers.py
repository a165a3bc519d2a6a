"""Workers as `ecc ps` shows them."""

import os
import time

import msgspec

from ecc_orch.output_log import last_lines
from ecc_orch.rules.graph import is_due_to_merge
from ecc_orch.worker_files import AttemptFiles, read_record
from ecc_state.clock import iso
from ecc_state.records import Worker
from ecc_state.store import Row

_BY_URGENCY = ("running", "starting", "queued", "failed", "interrupted", "stopped", "completed")


def by_need(found: list[Worker]) -> list[Worker]:
    return sorted(
        found,
        key=lambda worker: (
            worker.attention is None,
            worker.attention == "dependency",  # what holds it up comes first
            not worker.conflicts,
            not worker.standing,
            _BY_URGENCY.index(worker.state),
        ),
    )


def parting_lines(worker: Worker) -> list[str]:
    """Read from the log when wanted, so that whatever a worker printed stays out of the store."""
    return last_lines(worker) if worker.state in ("failed", "interrupted") else []


def spending(found: list[Worker]) -> Row:
    """`cost` is the same as `costUsd` in words. What is not known is never shown as 0."""
    spent = [conversation for worker in found for conversation in worker.usage.values()]
    counts = [worker.tokens for worker in found if worker.tokens is not None]
    costs = [conversation.cost_usd for conversation in spent if conversation.tokens]
    unreadable = any(conversation.unreadable for conversation in spent)
    cost = None if unreadable or not counts or None in costs else round(sum(filter(None, costs)), 6)
    in_words = "unreadable" if unreadable else None if not counts else "unpriced" if cost is None else f"${cost:.2f}"
    return {"tokens": sum(counts) if counts else None, "costUsd": cost, "cost": in_words}


def warning(worker: Worker) -> str | None:
    if worker.spec.host:
        return "; ".join(filter(None, (worker.away.withheld, worker.away.warning))) or None
    said_nothing = worker.ended_at and not (worker.report or worker.spec.adapter)
    if said_nothing and (fault := read_record(AttemptFiles(worker).result_fault, str)):
        return f"its result is not a report: {fault}"
    finished_a_turn = worker.activity == "idle" and worker.reason and not worker.usage
    if finished_a_turn and worker.transcript and not os.path.exists(worker.transcript):
        return "its agent is saving no transcript, so there are no tokens, no loop health and no resuming"
    return None


def _foreseen(worker: Worker) -> str | None:
    said = (f"with {conflict.other} in {', '.join(conflict.files[:3])}" for conflict in worker.conflicts[:3])
    return f"would conflict {'; '.join(said)}" if worker.conflicts else None


def _reason(worker: Worker) -> str | None:
    if is_due_to_merge(worker):
        return "in the merge queue"
    return "running its check" if worker.checking else worker.reason or _foreseen(worker)


def describe(worker: Worker) -> Row:
    return {
        "id": worker.id,
        "session": worker.session_id,
        "name": worker.name,
        "agent": worker.spec.agent,
        "state": worker.state,
        "activity": worker.activity,
        "attention": worker.attention or ("conflict" if worker.conflicts else None),
        "reason": _reason(worker),
        "warning": warning(worker),
        "lastLines": parting_lines(worker),
        "branch": worker.branch,
        "worktree": worker.worktree,
        "tornDown": not worker.standing,
        "pid": worker.pid,
        "exitCode": worker.exit_code,
        "restarts": worker.restarts,
        "port": worker.port,
        "host": worker.away.host if worker.spec.host else "local",
        "conversationId": worker.conversation_id,
        "queuedMessages": len(worker.inbox),
        "resumesAt": iso(worker.due_at) if worker.due_at else None,
        **spending([worker]),
        "merged": worker.merged,
        "conflicts": [{"with": conflict.other, "files": list(conflict.files)} for conflict in worker.conflicts],
        "step": worker.pipeline and worker.pipeline.stage,
        "report": msgspec.to_builtins(worker.report),
        "startedAt": worker.started_at,
        "endedAt": worker.ended_at,
    }


def detail_of(worker: Worker) -> str:
    """What it is doing, or why it needs the operator, in one line."""
    detail = _reason(worker) or (worker.report and not worker.active and worker.report.summary) or worker.activity or ""
    if worker.pipeline and worker.active and not worker.attention:
        detail = f"{worker.pipeline.stage}: {detail}"
    if worker.is_away and worker.away.host:
        detail = f"on {worker.away.host}: {detail}" if detail else f"on {worker.away.host}"
    if worker.due_at:
        detail = f"goes on at {time.strftime('%a %H:%M:%S', time.localtime(worker.due_at))}: {detail}"
    if worker.inbox:
        detail = f"[{len(worker.inbox)} queued] {detail}"
    return " ".join(detail.split())
