"""The document of ECC's `/api/snapshot`. Its sessions are our workers."""

import time
from collections import Counter

from ecc_orch.views.board import board
from ecc_orch.views.workers import by_need, describe
from ecc_state import workers
from ecc_state.clock import epoch
from ecc_state.records import Worker
from ecc_state.store import Row, Store

_STATES = {"queued": "pending", "starting": "pending", "interrupted": "failed"}
_COUNTED = ("running", "pending", "idle", "failed", "stopped", "completed")


def snapshot(store: Store) -> Row:
    """Without the keys that depend on the server or the request. ecc has no knowledge base and no connectors."""
    with store.transaction(write=False):
        standing, items = by_need(workers.standing(store)), board(store)
    described = list(map(describe, standing))
    sessions = list(map(_as_session, standing, described))
    states = Counter(session["state"] for session in sessions)
    return {
        "schemaVersion": "ecc.control-pane.snapshot.v1",
        "database": {"exists": True},
        "stateDatabase": {"exists": True},
        "config": {"configPaths": [], "memoryConnectorCount": 0},
        "summary": {
            "totalSessions": len(sessions),
            **{f"{state}Sessions": states[state] for state in _COUNTED},
            "unreadMessages": sum(session["unreadMessages"] for session in sessions),
            "activeWorktrees": sum(session["worktree"] is not None for session in sessions),
            "totalTokens": sum(session["metrics"]["tokensUsed"] for session in sessions),
            "totalCostUsd": round(sum(session["metrics"]["costUsd"] for session in sessions), 6),
        },
        "sessions": sessions,
        "workers": described,
        "connectors": [],
        "workItems": items,
        "actions": [],
    }


def _as_session(worker: Worker, described: Row) -> Row:
    tokens = [part for spent in worker.usage.values() for part in spent.tokens.values()]
    ended = epoch(worker.ended_at) if worker.ended_at else time.time()
    changed_at = worker.ended_at or worker.started_at or worker.created_at
    return {
        "id": worker.id,
        "task": worker.spec.task,
        "project": worker.repo,
        "taskGroup": worker.session_id,
        "agentType": worker.spec.agent or "command",
        "harness": worker.spec.agent or "unknown",
        "detectedHarnesses": [],
        "workingDir": worker.worktree,
        "state": "idle"
        if worker.state == "running" and worker.activity == "idle"
        else _STATES.get(worker.state, worker.state),
        "pid": worker.pid,
        "worktree": {"path": worker.worktree, "branch": worker.branch, "base": worker.base}
        if worker.tree == "ready"
        else None,
        "metrics": {
            "inputTokens": sum(part.total - part.output for part in tokens),
            "outputTokens": sum(part.output for part in tokens),
            "tokensUsed": described["tokens"] or 0,
            "toolCalls": None,
            "filesChanged": None,
            "durationSecs": max(0, int(ended - epoch(worker.started_at))) if worker.started_at else 0,
            "costUsd": described["costUsd"] or 0,
        },
        "unreadMessages": len(worker.inbox),
        "createdAt": worker.created_at,
        "updatedAt": changed_at,
        "lastHeartbeatAt": changed_at,
    }
