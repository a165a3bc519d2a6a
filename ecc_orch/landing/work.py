"""A worker's work as one commit: its own commits, and then the files that it left uncommitted."""

import re
import tempfile
import threading

from ecc_orch.checkpoints.for_workers import linked
from ecc_orch.landing import in_memory
from ecc_orch.system.git import UNFINISHED, Git
from ecc_orch.worktrees import seeds
from ecc_orch.worktrees.manifest import progress_refs, read_manifest
from ecc_orch.worktrees.ownership import Worktree
from ecc_orch.worktrees.save import CACHES
from ecc_orch.worktrees.snapshot import scratch_index, stage_everything
from ecc_state.errors import EccError

_committing = threading.Lock()


def peek(tree: Worktree) -> str:
    """Its work, with nothing committed anywhere that shows."""
    head, content = _head_and_content(tree, set(seeds.recorded(tree)))
    return in_memory.provisional_commit(tree.repository, content, [head]) if content else head


def settle(tree: Worktree) -> str:
    """Its work, with the leftover files committed on its branch."""
    with _committing:
        head, content = _head_and_content(tree, set(seeds.recorded(tree)))
        if content is None:
            return head
        if tree.worker.pipeline:
            raise EccError(f"{tree.path} has changed since Gate 2", "commit that yourself, or take it out")
        commit = _commit(tree, content, head, "files")
        if tree.worker.standing:
            git = tree.git(tree.confirmed_admin())
            _keep_what_is_only_staged(tree, git, head, content)
            git.run("update-ref", "-m", "ecc: commit leftover files", "HEAD", commit, head)
            git.run("reset", "--quiet")
        return commit


def with_edited_seeds(tree: Worktree, settled: str) -> str:
    """One more commit, which is not put on its branch: the operator may yet decide against it."""
    _, content = _head_and_content(tree, set(seeds.recorded(tree)) - set(seeds.edited(tree)))
    unchanged = content in (None, tree.repository.tree_of(settled))
    return settled if unchanged or content is None else _commit(tree, content, settled, "edits to seeded files")


def is_of_leftovers(message: str) -> bool:
    """Whether it is that of a commit that `settle` made."""
    return bool(re.match(r"Commit the files that .+ left$", message, re.MULTILINE))


def _commit(tree: Worktree, content: str, parent: str, what: str) -> str:
    # Dated, so that a torn-down worker, whose branch is not moved, gives the same commit each time.
    message = linked(tree.worker, f"Commit the {what} that {tree.worker.id} left", parent, content)
    return in_memory.commit(tree.repository, content, [parent], message, at=tree.worker.ended_at)


def _keep_what_is_only_staged(tree: Worktree, git: Git, head: str, content: str) -> None:
    with scratch_index(git, tree.confirmed_admin()) as scratch:
        staged = scratch.run("write-tree")
    if staged not in (content, git.tree_of(head)):
        git.run(
            "update-ref",
            f"{progress_refs(tree.worker)}/staged-{staged[:8]}",
            in_memory.provisional_commit(git, staged, [head]),
        )


def _head_and_content(tree: Worktree, left_out: set[str]) -> tuple[str, str | None]:
    """The content is None if it is just that of the head."""
    not_work = seeds.NotWork(left_out, CACHES) if tree.worker.pipeline else seeds.NotWork(left_out)
    head, content = _in_worktree(tree, not_work) if tree.worker.standing else _as_saved(tree, not_work)
    return head, None if content == tree.repository.tree_of(head) else content


def _in_worktree(tree: Worktree, left_out: seeds.NotWork) -> tuple[str, str]:
    admin = tree.confirmed_admin()
    git = tree.git(admin)
    head, tip = git.commit_of("HEAD"), git.commit_of(f"refs/heads/{tree.worker.branch}")
    if any((admin / name).exists() for name in UNFINISHED) or git.run("ls-files", "--unmerged"):
        raise EccError(f"a merge or rebase is unfinished in {tree.path}", "finish or abort it there")
    # On another branch, which may be the target itself, a commit of ours would land unchecked.
    elsewhere = git.answer("symbolic-ref", "--quiet", "HEAD") not in (None, f"refs/heads/{tree.worker.branch}")
    if head is None or elsewhere or (tip and not git.is_ancestor(tip, head)):
        raise EccError(f"{tree.path} is not on {tree.worker.branch}", "bring its work to that branch, and switch to it")
    with scratch_index(git, admin) as scratch:
        stage_everything(scratch, tree.path, left_out)
        seeds.unstage(scratch, head, left_out)
        return head, scratch.run("write-tree")


def _as_saved(tree: Worktree, left_out: seeds.NotWork) -> tuple[str, str]:
    worker, saved = tree.worker, read_manifest(tree.worker)
    if not (saved and saved.commit and saved.head):
        head = tree.repository.commit_of(f"refs/heads/{worker.branch}") or next(
            (done.commit for done in reversed(worker.landings)), None
        )
        head = head or (worker.base if worker.merged else None)
        if head is None:
            raise EccError(f"the branch and the saved work of {worker.id} are both gone")
        return head, tree.repository.tree_of(head)
    with tempfile.TemporaryDirectory(prefix="ecc-index-") as folder:
        scratch = tree.repository.with_env(GIT_INDEX_FILE=f"{folder}/index")
        scratch.run("read-tree", saved.commit)
        seeds.unstage(scratch, saved.head, left_out)
        return saved.head, scratch.run("write-tree")
