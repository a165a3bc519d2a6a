"""The branch that work lands on, and moving it."""

import os
from pathlib import Path

from ecc_orch.landing.checkout import Checkout
from ecc_orch.system.environment import OWNER
from ecc_orch.system.git import Git, GitError
from ecc_orch.worktrees.ownership import Worktree
from ecc_state.errors import EccError


def target_ref(tree: Worktree, into: str | None = None) -> str | None:
    """The named branch, or else the one that the worker was launched from; for `origin/main` that is `main`."""
    launched_from = tree.worker.target or ""
    name = into or launched_from.removeprefix("refs/heads/")
    if not into and launched_from.startswith("refs/remotes/"):
        name = launched_from.split("/", 3)[3]
    ref = f"refs/heads/{name.removeprefix('refs/heads/')}"
    return ref if tree.repository.answer("show-ref", "--quiet", "--verify", ref) is not None else None


def advance(tree: Worktree, ref: str, old: str, new: str) -> bool:
    """False if it is no longer at `old`."""
    git = tree.repository
    with tree.lock:
        checkouts = [path for path, held in git.worktrees().items() if held == ref and os.path.isdir(path)]
        if _is_being_rebased(tree, ref):  # under the lock, or a teardown could remove a folder as it is read
            raise EccError(f"{ref.removeprefix('refs/heads/')} is being rebased", "finish that first")
    if git.commit_of(ref) != old:
        return False
    try:
        if checkouts:
            # Unmarked, because ending this half-way would leave the user's files half-updated.
            Checkout(checkouts[0], Git.discover(checkouts[0], tree.env | {OWNER: ""})).fast_forward(old, new)
        else:
            git.run("update-ref", "-m", f"ecc: merge {tree.worker.slug}", ref, new, old)
    except GitError:
        if git.commit_of(ref) != old:
            return False
        raise
    return True


def _is_being_rebased(tree: Worktree, ref: str) -> bool:
    root = Path(tree.worker.git_dir)
    admins = (root, *root.glob("worktrees/*"))
    names = (f"{admin}/{kind}/head-name" for admin in admins for kind in ("rebase-merge", "rebase-apply"))
    return any(os.fsdecode(Path(name).read_bytes()).strip() == ref for name in names if os.path.exists(name))
