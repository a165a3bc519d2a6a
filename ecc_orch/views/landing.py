"""Foreseen conflicts, and tries side by side."""

from ecc_orch.views.workers import spending
from ecc_state.errors import EccError
from ecc_state.records import Worker
from ecc_state.store import Row


def conflicts(found: list[Worker]) -> list[Row]:
    """Each pair once. Against the target, the second name is that branch's."""
    pairs: dict[frozenset[str], Row] = {}
    for worker in found:
        for conflict in worker.conflicts:
            entry = {"workers": [worker.id, conflict.other], "files": list(conflict.files)}
            pairs.setdefault(
                frozenset(entry["workers"]), entry | ({"target": conflict.other} if conflict.target else {})
            )
    return list(pairs.values())


def comparison(found: list[Worker]) -> list[Row]:
    """Those that passed first, and among them the smallest change, then the fewest tokens."""
    rows = [_try(worker) for worker in found]
    return sorted(
        rows,
        key=lambda row: (
            row["task"],
            row["state"] != "completed",
            not row["files"],
            row["added"] + row["removed"],
            row["tokens"] or 0,
        ),
    )


def _try(worker: Worker) -> Row:
    from ecc_orch.views.changes import diff

    try:
        counts = [line.split(b"\t")[:2] for line in diff(worker, "--numstat").splitlines()]
    except EccError:
        counts = []
    added, removed = (sum(int(count[side]) for count in counts if count[side].isdigit()) for side in (0, 1))
    check = "passed" if worker.state == "completed" else "failed" if worker.check_failures else "not run"
    return {
        "id": worker.id,
        "task": worker.spec.try_of or "",
        "agent": worker.spec.agent,
        "state": worker.state,
        "check": check if worker.spec.check else None,
        "files": len(counts),
        "added": added,
        "removed": removed,
        **spending([worker]),
        "picked": worker.picked,
    }
