"""Giving variables to a worker whose own were deleted at its teardown."""

import os

from ecc_orch.github.access import without_tokens
from ecc_orch.system.environment import inheritable
from ecc_orch.worker_files import WorkerFiles
from ecc_state.errors import EccError
from ecc_state.records import Worker


def renew_environment(*chosen: Worker, needed_to: str | None = None) -> None:
    """Those that lack theirs take this command's, less those that their launch kept from them.

    `needed_to` is the action to refuse, for all of them, if this command lacks one that the plan had.
    Call it last in the transaction that allows the action, so that no teardown comes between.
    """
    lacking = [worker for worker in chosen if worker.tree != "purged" and _lost_its_variables(worker)]
    for worker in lacking if needed_to else ():
        if missing := [name for name in worker.spec.env_names if name not in os.environ]:
            raise EccError(
                f"cannot {needed_to} {worker.id}: teardown deleted the plan's values for {', '.join(missing)}",
                "export them in this shell, then try again",
            )
    env = inheritable(os.environ)
    for worker in lacking:
        WorkerFiles(worker.uid).save_environment(without_tokens(env) if worker.spec.without_github else env, {})


def _lost_its_variables(worker: Worker) -> bool:
    saved = WorkerFiles(worker.uid).load_environment(with_plan=True)
    return not (saved and saved.keys() >= set(worker.spec.env_names))
