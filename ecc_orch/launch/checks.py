"""Everything that can be checked before a launch changes anything."""

import os
import re
import shutil
from collections.abc import Collection, Mapping
from pathlib import Path

from ecc_orch.agents.registry import agent_named
from ecc_orch.launch.repository import Repository, require_space
from ecc_orch.system.environment import require_programs
from ecc_state.errors import EccError
from ecc_state.records import Worker

_MAX_FOLDER_NAME_BYTES = 250
_SHELL_WORDS = re.compile(
    r"\.|case|cd|command|eval|exec|exit|export|for|if|read|set|source|trap|umask|until|wait|while"
)


def check_launch(
    workers: list[Worker],
    repository: Repository,
    paths: Mapping[str, str],
    leaving: Collection[str],
    taken: Collection[str],
) -> None:
    """`paths` has each worker's PATH. Worktrees in `leaving` are about to go; those in `taken` are promised."""
    require_programs()
    for worker in workers:
        if not worker.spec.host:
            _require_agent(worker, paths[worker.uid])
        _require_seeds(worker)
        if worker.worktree not in leaving:
            _require_free_path(worker, repository, taken)
    _require_writable(Path(workers[0].coordination).parent, "coordinationRoot")
    require_space(repository, _require_writable(workers[0].path.parent, "worktreeRoot"), len(workers))


def _require_agent(worker: Worker, path: str) -> None:
    # `setup` may be what installs it, but only at a path relative to the worktree.
    relative = worker.spec.setup and not all(map(os.path.isabs, path.split(os.pathsep)))
    if worker.spec.adapter and not relative and not shutil.which(worker.spec.adapter, path=path):
        raise EccError(
            f"cannot start {worker.id}: `{worker.spec.agent}` is not on the PATH",
            f"install it: npm install -g {agent_named(worker.spec.adapter).package}",
        )


def _require_seeds(worker: Worker) -> None:
    for seed in (Path(worker.repo, path) for path in worker.spec.seed_paths):
        if not os.path.lexists(seed):
            raise EccError(
                f"cannot seed {worker.id}: {seed} does not exist", 'create it, or correct "seedPaths" or --seed'
            )
        if worker.path.is_relative_to(seed):
            raise EccError(
                f"cannot seed {worker.id}: {seed} would hold the worktree itself", 'correct "seedPaths" or --seed'
            )


def _require_free_path(worker: Worker, repository: Repository, taken: Collection[str]) -> None:
    cannot = f"cannot create the worktree for {worker.id}: {worker.worktree}"
    if len(os.fsencode(worker.path.name)) > _MAX_FOLDER_NAME_BYTES:
        raise EccError(f"{cannot} has too long a name", "shorten the session's or the worker's name")
    if worker.worktree in taken:
        raise EccError(f"{cannot} belongs to a worker of another session", "choose another name for one of them")
    if os.path.lexists(worker.path):
        raise EccError(
            f"{cannot} exists and ecc did not make it", 'move that folder, or set "worktreeRoot" in the plan'
        )
    if worker.worktree in repository.worktrees:
        raise EccError(f"{cannot} is gone, but git still lists it as a worktree", "run `git worktree prune`")


def _require_writable(folder: Path, key: str) -> Path:
    """Returns the nearest folder that exists."""
    existing = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
    if not (existing.is_dir() and os.access(existing, os.W_OK | os.X_OK)):
        raise EccError(
            f"cannot create files in {folder}: {existing} is not a writable folder", f'set "{key}" in the plan'
        )
    return existing


def program_seems_missing(worker: Worker, path: str) -> bool:
    """Only a hint: the shell has the last word."""
    first = re.match(r"[\w./+-]+(?=\s|$)", worker.spec.command or "")
    if not first or worker.spec.host or _SHELL_WORDS.fullmatch(first[0]):
        return False
    return first[0] != "ecc" and not shutil.which(
        os.path.join(worker.repo, first[0]) if "/" in first[0] else first[0], path=path
    )
