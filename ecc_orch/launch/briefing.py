"""A worker's task, with what its dependencies reported."""

from ecc_orch.rules.graph import prerequisites
from ecc_state import workers
from ecc_state.records import Worker
from ecc_state.store import Store

_REPORT_BYTES = 24_000  # for all of them together: the prompt must still fit in one argument


def briefed_task(worker: Worker) -> str:
    if not worker.spec.depends_on:
        return worker.spec.task
    with Store.open() as store:
        earlier = prerequisites(worker, workers.dependencies(store, worker))
    reports = [f"- {other.name}: {other.report.summary if other.report else 'completed'}" for other in earlier]
    fitted = (report.encode()[: _REPORT_BYTES // len(reports)].decode(errors="ignore") for report in reports)
    listed = "\n".join(report.replace("\0", "").replace("\n", "\n  ") for report in fitted)
    return (
        f"{worker.spec.task}\n\nThis worktree already holds the work of these tasks, which reported:\n{listed}"
        if earlier
        else worker.spec.task
    )
