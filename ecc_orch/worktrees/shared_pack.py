"""Inflating a commit's files once for a launch of many workers. That is a third of the work of each checkout."""

import os
import shutil
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ecc_orch.system.environment import OWNER
from ecc_orch.system.git import Git
from ecc_orch.worktrees import spare_pool
from ecc_orch.worktrees.ownership import Worktree, delete_tree
from ecc_state.errors import EccError
from ecc_state.home import ecc_home, private_dir
from ecc_state.records import Worker

_FEWEST_WORKERS = 6
_SMALLEST_INDEX_BYTES = 50_000  # some 500 files
_FREE_BYTES = 10 * 2**30
_KEEP_SECONDS = 5

_lock = threading.Lock()
_ready: dict[str, tuple[Path, str, float]] = {}  # by commit: the folder, the commit's tree, and when it was last used
_readers: Counter[str] = Counter()


def prepare(planned: list[Worker]) -> None:
    """In the background, and only where it pays. A checkout that comes first simply does without."""
    starting = [worker for worker in planned if not worker.spec.depends_on][: planned[0].spec.max_parallel]
    with suppress(OSError):
        large = os.path.getsize(Path(planned[0].git_dir, "index")) > _SMALLEST_INDEX_BYTES
        many = large and len(starting) - len(spare_pool.of(planned[0].git_dir)) >= _FEWEST_WORKERS
        if many and shutil.disk_usage(ecc_home()).free > _FREE_BYTES:
            threading.Thread(target=_build, args=(starting[0],), daemon=True).start()


def _build(worker: Worker) -> None:
    with suppress(EccError, OSError):
        git, folder = (
            Worktree(worker).repository.with_env(**{OWNER: ""}),
            private_dir("packs", worker.uid, "pack").parent,
        )
        content = git.tree_of(worker.base)
        options = ("--quiet", "--revs", "--compression=0", "--no-reuse-object", "--window=0")
        try:
            git.with_env(**_objects_in(folder, worker)).with_settings("core.fsync=none").run(
                "pack-objects", *options, f"{folder}/pack/files", stdin=f"{content}\n".encode()
            )
        except EccError:
            delete_tree(folder)
            raise
        with _lock:
            kept = _ready.setdefault(worker.base, (folder, content, time.monotonic()))[0]
        if kept != folder:
            delete_tree(folder)


def _objects_in(folder: Path, worker: Worker) -> dict[str, str]:
    real = os.path.join(worker.git_dir, "objects").replace("\\", "\\\\").replace('"', '\\"')
    return {"GIT_OBJECT_DIRECTORY": str(folder), "GIT_ALTERNATE_OBJECT_DIRECTORIES": f'"{real}"'}


@contextmanager
def source_of(git: Git, worker: Worker, commit: str) -> Iterator[tuple[Git, str]]:
    """The git to check the commit out with, and what to call it: by its tree, or git would turn to the usual pack."""
    with _lock:
        found = _ready.get(commit)
        _readers[commit] += 1
    try:
        yield (git.with_env(**_objects_in(found[0], worker)), found[1]) if found else (git, commit)
    finally:
        with _lock:
            _readers.subtract([commit])
            if found:
                _ready[commit] = (*found[:2], time.monotonic())
            if not _readers[commit]:
                del _readers[commit]


def drop_unused() -> None:
    with _lock:
        for commit, (folder, _, used_at) in list(_ready.items()):
            if not _readers[commit] and time.monotonic() - used_at > _KEEP_SECONDS:
                del _ready[commit]
                delete_tree(folder)


def drop_leftovers() -> None:
    delete_tree(ecc_home() / "packs")
