"""A worker's task, with what its dependencies reported."""

from ecc_orch.pipelines.wording import step_prompt
from ecc_orch.rules.graph import prerequisites
from ecc_orch.worker_files import WorkerFiles
from ecc_state import workers
from ecc_state.records import Worker
from ecc_state.store import Store

_REPORT_BYTES = 24_000  # for all of them together: the prompt must still fit in one argument


def briefed_task(worker: Worker) -> str:
    if worker.pipeline:
        return step_prompt(worker, worker.pipeline)
    if not worker.spec.depends_on:
        return _with_scope(worker)
    with Store.open() as store:
        earlier = prerequisites(workers.dependencies(store, worker))
    reports = [f"- {other.name}: {other.report.summary if other.report else 'completed'}" for other in earlier]
    indented = (report.replace("\0", "").replace("\n", "\n  ").encode() for report in reports)
    listed = "\n".join(report[: _REPORT_BYTES // len(reports)].decode(errors="ignore") for report in indented)
    task = _with_scope(worker)
    return (
        f"{task}\n\nThis worktree already holds the work of these tasks, which reported:\n{listed}" if earlier else task
    )


def _with_scope(worker: Worker) -> str:
    task, scope = WorkerFiles(worker.uid).task(worker.spec.task), ", ".join(worker.spec.scope)[:2000]
    return f"{task}\n\nOthers work on the rest, so keep your changes to: {scope}" if scope else task
