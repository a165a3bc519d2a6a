"""The whole store at a glance, in the shape that ECC's `status --json` has."""

from ecc_orch.github.limit import limited_until
from ecc_orch.views.sessions import with_workers
from ecc_state import sessions, work_items
from ecc_state.clock import iso, now_iso
from ecc_state.installs import ID_PREFIX, digests_in
from ecc_state.sql import status as sql
from ecc_state.statuses import EVENT_TYPES, FAILED_RUN, SUCCESSFUL_RUN
from ecc_state.store import Row, Store, as_document

SKILL_RUN_WINDOW = 20


def status(store: Store, limit: int, *, with_snapshots: bool = True) -> Row:
    """`limit` shortens the lists. It never changes a count."""
    until = limited_until()
    with store.transaction(write=False):
        needy = store.rows(sql.NEEDY_WORKERS)
        sections = {
            "activeSessions": {
                "activeCount": sessions.count_active(store),
                "sessions": [with_workers(store, one, with_snapshots) for one in sessions.active(store, limit)],
            },
            "skillRuns": _skill_runs(store),
            "installHealth": _install_health(store),
            "governance": {
                "pendingCount": store.value(sql.COUNT_PENDING),
                "events": [as_document(row, ["payload"]) for row in store.rows(sql.PENDING, limit=limit)],
            },
            "workItems": work_items.counts(work_items.lanes(store)) | {"items": work_items.recent(store, limit)},
            "githubCoordination": work_items.epics(store, limit) | ({"staleUntil": iso(until)} if until else {}),
        }
    readiness = _readiness(sections, needy) | {"workers": needy[:limit]}
    return {"dbPath": str(store.path), "generatedAt": now_iso(), "readiness": readiness, **sections}


def _readiness(sections: Row, needy: list[Row]) -> Row:
    causes = {
        "failedSkillRuns": sections["skillRuns"]["summary"]["failureCount"],
        "warningInstallations": sections["installHealth"]["warningCount"],
        "pendingGovernanceEvents": sections["governance"]["pendingCount"],
        "blockedWorkItems": sections["workItems"]["blockedCount"],
        "workersNeedingOperator": len(needy),
    }
    # These have a governance event too, and are one thing to deal with.
    total = sum(causes.values()) - sum(worker["attention"] in EVENT_TYPES for worker in needy)
    active = sections["activeSessions"]["activeCount"]
    return {"status": "attention" if total else "ok", "attentionCount": total, "activeSessions": active, **causes}


def _skill_runs(store: Store) -> Row:
    runs = [as_document(row) for row in store.rows(sql.RECENT_SKILL_RUNS, limit=SKILL_RUN_WINDOW)]
    successes, failures = (sum(run["outcome"].lower() in kind for run in runs) for kind in (SUCCESSFUL_RUN, FAILED_RUN))
    known = successes + failures
    summary = {
        "totalCount": len(runs),
        "knownCount": known,
        "successCount": successes,
        "failureCount": failures,
        "unknownCount": len(runs) - known,
        "successRate": _percent(successes, known),
        "failureRate": _percent(failures, known),
    }
    return {"windowSize": SKILL_RUN_WINDOW, "summary": summary, "recent": runs}


def _percent(part: int, whole: int) -> float | None:
    """To one decimal, with halves rounded up and no trailing `.0`, as JavaScript prints it."""
    if not whole:
        return None
    tenths = (2000 * part + whole) // (2 * whole)
    return tenths / 10 if tenths % 10 else tenths // 10


def _install_health(store: Store) -> Row:
    installs = [_install(as_document(row, ["modules", "operations"])) for row in store.rows(sql.INSTALLS)]
    warnings = sum(install["status"] == "warning" for install in installs)
    return {
        "status": "missing" if not installs else "warning" if warnings else "healthy",
        "totalCount": len(installs),
        "healthyCount": len(installs) - warnings,
        "warningCount": warnings,
        "installations": installs,
    }


def _install(install: Row) -> Row:
    modules, operations = (
        len(found) if isinstance(found := install[key], list) else 0 for key in ("modules", "operations")
    )
    health = "healthy" if install["sourceVersion"] and install["installedAt"] else "warning"
    if install["targetId"].startswith(ID_PREFIX):
        from ecc_orch.install.on_disk import problems  # hashlib is slow to load

        install["problems"] = problems(digests_in(install["operations"]))
        health = "warning" if install["problems"] else health
    return install | {"moduleCount": modules, "operationCount": operations, "status": health}
