"""A worktree's present content as a git tree, made without touching its index."""

import os
import shutil
import tempfile
from collections.abc import Container, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ecc_orch.system.git import Git, GitError

_RETRIES = 3


@contextmanager
def scratch_index(git: Git, admin: Path) -> Iterator[Git]:
    """Git working on a copy of the worktree's index."""
    with tempfile.TemporaryDirectory(prefix="ecc-index-") as folder:
        scratch = git.with_env(GIT_INDEX_FILE=f"{folder}/index")
        if (admin / "index").exists():
            # With its modification time, by which git tells entries that it must compare by content.
            shutil.copy2(admin / "index", f"{folder}/index")
        yield scratch


def stage(scratch: Git, paths: list[str]) -> None:
    scratch.feed("update-index", "--add", "--remove", "--replace", paths=paths)


def stage_everything(
    scratch: Git, worktree: Path, left_out: Container[str] = (), largest: int | None = None
) -> set[str]:
    """Stage edits, deletions and untracked files, and return their paths.

    Unlike `git add -A` it passes over nested repositories, which git would refuse or reduce to a commit id.
    """
    listed = scratch.records("ls-files", "-z", "--modified", "--others", "--exclude-standard")
    paths = {path for path in listed if not path.endswith("/") and path not in left_out}
    gone = {path for path in paths if not _is_blob(worktree, path)}
    if largest:
        paths -= {path for path in paths - gone if (worktree / path).lstat().st_size > largest}
    submodules = {path for path in gone if (worktree / path / ".git").exists()}
    scratch.feed("update-index", "--force-remove", paths=sorted(gone - submodules))
    stage(scratch, sorted(paths - gone))
    return paths


def _is_blob(worktree: Path, path: str) -> bool:
    file = worktree / path
    return (file.is_symlink() or file.is_file()) and os.path.realpath(file.parent) == str(file.parent)


def current_tree(git: Git, admin: Path, worktree: Path) -> str:
    for _ in range(_RETRIES):
        with suppress(GitError):  # git gives up on a file that the worker rewrites while it is being read
            return _write_tree(git, admin, worktree)
    return _write_tree(git, admin, worktree)


def _write_tree(git: Git, admin: Path, worktree: Path) -> str:
    with scratch_index(git, admin) as scratch:
        stage_everything(scratch, worktree)
        return scratch.run("write-tree")
