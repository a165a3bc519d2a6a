"""Running checks on a merged result, in a scratch worktree."""

from pathlib import Path

from msgspec.structs import replace

from ecc_orch.launch.layout import shell_command
from ecc_orch.launch.pane import worker_environment
from ecc_orch.masking import Mask
from ecc_orch.scrubbing import scrub
from ecc_orch.system.environment import OWNER
from ecc_orch.system.shell import run_command
from ecc_orch.worker_files import WorkerFiles
from ecc_orch.worktrees.create import check_out_scratch
from ecc_orch.worktrees.ownership import Worktree, job_owner
from ecc_orch.worktrees.remove import discard_scratch
from ecc_state.home import private_dir
from ecc_state.records import Worker


def try_out(worker: Worker, commit: str, checks: list[tuple[Worker, str]]) -> str | None:
    """What failed, if anything. Each check comes with the worker whose setup, variables and placeholders it takes."""
    scratch = _scratch(worker)
    path, log = str(scratch.path), scratch.files.check_log
    setups = [(owner, owner.spec.setup) for owner, _ in checks if owner.spec.setup]
    runs: dict[object, tuple[str, dict[str, str]]] = {}
    for owner, template in setups + checks:
        command = shell_command(replace(owner, worktree=path), template)
        # Teardown has deleted the variables of a worker that is down.
        env = worker_environment(owner if WorkerFiles(owner.uid).environment.exists() else worker)
        particular = [env.get(name) for name in owner.spec.env_names], owner.uid if "ECC_" in command else None
        runs.setdefault((command, repr(particular)), (command, env | {OWNER: job_owner(worker), "PWD": path}))
    mask = Mask(worker, *(owner for owner, _ in checks))
    try:
        check_out_scratch(scratch, commit)
        for command, env in runs.values():
            log.touch(mode=0o600)
            with log.open("wb") as output:
                if failure := run_command(command, path, env, output, worker.spec.check_timeout_seconds):
                    return f"`{command}` {failure}"
    finally:
        try:
            clear_away(worker)  # first, since the check may have filled the disk
        finally:
            scrub(mask, log)  # its own teardown would not know the values of the others
    return None


def clear_away(worker: Worker) -> None:
    discard_scratch(_scratch(worker))


def _scratch(worker: Worker) -> Worktree:
    path = private_dir("merges").resolve() / f"{Path(worker.repo).name}-{worker.uid}"
    return Worktree(replace(worker, worktree=str(path)), mark=f"{worker.uid}-merge")
