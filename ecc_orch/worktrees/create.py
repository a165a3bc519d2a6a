"""Checking out a worker's branch and copying in its seeds."""

import os
import shutil
from collections.abc import Mapping
from pathlib import Path

from ecc_orch.worktrees import seeds, shared_pack, spares
from ecc_orch.worktrees.ownership import Worktree, delete_tree
from ecc_orch.worktrees.remove import discard_unused
from ecc_orch.worktrees.turns import WRITING_FILES
from ecc_state.errors import EccError


def create(tree: Worktree, *, resumed: bool) -> None:
    try:
        _populate(tree, _register(tree, resumed), resumed)
    except (EccError, OSError):
        # After an interruption someone may have put files there, so that tree waits for `ecc down`.
        if not resumed:
            discard_unused(tree)
        raise


def _register(tree: Worktree, resumed: bool) -> Path:
    worker = tree.worker
    if resumed:
        Path(worker.git_dir, "refs/heads", f"{worker.branch}.lock").unlink(missing_ok=True)
        if tree.repository.commit_of(f"refs/heads/{worker.branch}") == worker.base:
            admin = tree.register(worker.branch, resumed=True)
            # Its tracked files go, since those of a spare that was only half taken in still have their old times.
            git = tree.git(admin)
            git.write_files(git.run("mktree", stdin=b""))
            return admin
    # Tracking would write to the shared config, whose lock other launches want too.
    return tree.register(worker.base, "--no-track", "-b", worker.branch, resumed=resumed)


def _populate(tree: Worktree, admin: Path, resumed: bool) -> None:
    worker, settings = tree.worker, tree.git(admin).settings()
    if resumed or not spares.check_out(tree, admin, settings):
        with WRITING_FILES.take():
            _write_files(tree, admin, worker.base)
        spares.note_recipe(tree, admin, settings)
    _finish(tree, admin, worker.base, settings)
    if worker.spec.seed_paths and not worker.spec.host:
        for seed in worker.spec.seed_paths:
            _copy_seed(Path(worker.repo, seed), tree.path, tree.path / seed)
        seeds.record(tree, admin)


def check_out_scratch(tree: Worktree, commit: str) -> None:
    """With those seeds that the commit lacks, such as `.env`. A tracked file is always as the commit has it."""
    admin = tree.register(commit, "--detach", resumed=False)
    _write_files(tree, admin, commit)
    _finish(tree, admin, commit, tree.git(admin).settings())
    worker, git = tree.worker, tree.repository
    for path in (*worker.spec.seed_paths, *seeds.recorded(tree)):
        missing = os.path.lexists(Path(worker.repo, path)) and not os.path.lexists(tree.path / path)
        if missing and git.answer("rev-parse", "--quiet", "--verify", f"{worker.base}:{path}") is None:  # not deleted
            _copy_seed(Path(worker.repo, path), tree.path, tree.path / path)


def _write_files(tree: Worktree, admin: Path, commit: str) -> None:
    with shared_pack.source_of(tree.git(admin), tree.worker, commit) as (git, content):
        git.write_files(content)


def _finish(tree: Worktree, admin: Path, commit: str, settings: Mapping[str, str]) -> None:
    tree.note_checkout(admin)
    hooks_configured = any(name.startswith(("core.hookspath", "hook.")) for name in settings)
    if hooks_configured or os.path.lexists(Path(tree.worker.git_dir, "hooks/post-checkout")):
        # What `git worktree add` would have run.
        tree.in_place().run("hook", "run", "--ignore-missing", "post-checkout", "--", "0" * len(commit), commit, "1")


def _copy_seed(source: Path, worktree: Path, destination: Path) -> None:
    if not destination.parent.resolve().is_relative_to(worktree):
        raise EccError(f"cannot seed {destination}: a link on the way leads out of the worktree")
    destination.parent.mkdir(parents=True, exist_ok=True)
    delete_tree(destination)
    if source.is_dir() and not source.is_symlink():
        shutil.copytree(source, destination, symlinks=True)
    else:
        shutil.copy2(source, destination, follow_symlinks=False)
