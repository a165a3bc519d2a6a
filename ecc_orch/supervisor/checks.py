"""Running a worker's check in its worktree."""

import time

from ecc_orch.launch.layout import shell_command
from ecc_orch.launch.pane import worker_environment
from ecc_orch.output_log import tail_of
from ecc_orch.prompts import prompt
from ecc_orch.rules.endings import after_check
from ecc_orch.rules.steps import Step
from ecc_orch.system.environment import OWNER
from ecc_orch.system.shell import run_command
from ecc_orch.worker_files import WorkerFiles
from ecc_orch.worktrees.ownership import job_owner
from ecc_state import workers
from ecc_state.errors import EccError
from ecc_state.records import Worker
from ecc_state.store import Store


def check_failure(worker: Worker) -> str | None:
    """How its check failed, if it did. Raises if it was only cut short."""
    files, command = WorkerFiles(worker.uid), shell_command(worker, worker.spec.check or "")
    env = worker_environment(worker) | {OWNER: job_owner(worker)}
    files.check_log.touch(mode=0o600)
    with files.check_log.open("wb") as output:
        failure = run_command(command, worker.worktree, env, output, worker.spec.check_timeout_seconds)
    if failure:
        with Store.open() as store:
            if workers.get(store, worker.uid).request:
                raise EccError("its check was cut short")
    if failure or worker.pipeline or worker.check_failures:  # so that its last lines are never of an old failure
        files.log.touch(mode=0o600)
        with files.log.open("a") as log:
            log.write(
                f"\necc: the check {failure}\n{tail_of(files.check_log)}\n" if failure else "\necc: the check passed\n"
            )
    return failure


def run_check(worker: Worker) -> Step:
    failure, command = check_failure(worker), shell_command(worker, worker.spec.check or "")
    feedback = prompt("check-failed", check=command, failure=failure, output=tail_of(WorkerFiles(worker.uid).check_log))
    with Store.open() as store:
        return after_check(workers.get(store, worker.uid), failure, feedback, time.time())
