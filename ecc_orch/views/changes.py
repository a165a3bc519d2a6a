"""What a worker has changed since its base."""

from ecc_orch.system.git import Git
from ecc_orch.worktrees.manifest import saved_ref
from ecc_orch.worktrees.ownership import Worktree
from ecc_orch.worktrees.snapshot import current_tree
from ecc_state.errors import EccError
from ecc_state.records import Worker
from ecc_state.store import Row


def diff(worker: Worker, *options: str) -> bytes:
    """Commits, edits and untracked files together. After teardown it shows what was saved."""
    tree = Worktree(worker)
    content: str | None
    if worker.tree == "ready":
        admin = tree.confirmed_admin()
        content = current_tree(tree.git(admin), admin, tree.path)
    else:
        git = tree.repository
        content = git.commit_of(saved_ref(worker)) or git.commit_of(f"refs/heads/{worker.branch}")
    if content is None and not worker.standing:
        raise EccError(f"cannot show the change of {worker.id}: its branch and its saved work are both gone")
    return tree.repository.raw("diff", "--no-ext-diff", *options, worker.base, content or worker.base, "--")


def progress(worker: Worker) -> Row:
    """How many commits it has made and how many files are uncommitted; None where that cannot be seen."""
    try:
        tree = Worktree(worker)
        git: Git = tree.git(tree.confirmed_admin())
        commits = int(git.run("rev-list", "--count", f"{worker.base}..HEAD"))
        uncommitted = len(git.records("status", "--porcelain", "-z", "--no-renames"))
    except EccError:
        return {"commits": None, "uncommitted": None}
    return {"commits": commits, "uncommitted": uncommitted}
