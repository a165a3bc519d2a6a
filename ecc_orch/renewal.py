"""Giving variables to a worker whose own were deleted at its teardown."""

import os

from ecc_orch.github.access import without_tokens
from ecc_orch.system.environment import inheritable
from ecc_orch.worker_files import WorkerFiles
from ecc_state.records import Worker


def renew_environment(worker: Worker) -> None:
    """It takes this command's, less those that its launch kept from it."""
    env = inheritable(os.environ)
    WorkerFiles(worker.uid).save_environment(without_tokens(env) if worker.spec.without_github else env, {})
