"""Dropping what was saved at teardown. No branch of the user's repositories is touched here."""

import os

from msgspec import Struct

from ecc_orch.landing import work
from ecc_orch.rules.graph import is_due_to_merge, is_in_play
from ecc_orch.worktrees import spare_pool
from ecc_orch.worktrees.manifest import progress_refs, read_manifest, saved_ref
from ecc_orch.worktrees.merged import is_merged
from ecc_orch.worktrees.ownership import Worktree, delete_tree
from ecc_orch.worktrees.remove import drop_branch_in_own_clone
from ecc_state import workers
from ecc_state.errors import EccError, explain
from ecc_state.store import Store


class Purged(Struct):
    dropped: list[str] = []
    kept: list[str] = []
    spares: int = 0
    errors: list[str] = []


def purge(store: Store, uids: list[str], *, even_unmerged: bool, spares: bool, dry_run: bool) -> Purged:
    result = Purged(spares=spare_pool.drop_all(dry_run=dry_run) if spares else 0)
    for worker in (workers.get(store, uid) for uid in uids):
        try:
            tree = Worktree(worker)
            if os.path.lexists(tree.path) and tree.admin():
                raise EccError("its restore was cut short; `ecc restore` finishes it")
            droppable = worker.tree == "purged" or even_unmerged or _is_redundant(tree)
            dropped = droppable and not is_due_to_merge(worker) and (dry_run or _drop(store, tree))
            (result.dropped if dropped else result.kept).append(worker.id)
        except (EccError, OSError) as error:
            result.errors.append(f"cannot drop {worker.id} in {worker.repo}: {explain(error).message}")
    return result


def _drop(store: Store, tree: Worktree) -> bool:
    worker = tree.worker
    if not _mark_purged(store, worker.uid, loses_work=_loses_work(tree)):
        return False
    if os.path.isdir(worker.git_dir):
        drop_branch_in_own_clone(tree)
        steps = tree.repository.run("for-each-ref", "--format=%(refname)", progress_refs(worker)).split()
        deletions = "".join(f"delete {ref}\n" for ref in (*steps, saved_ref(worker)))
        tree.repository.run("update-ref", "--stdin", stdin=deletions.encode())
    delete_tree(tree.files.folder)
    return True


def _mark_purged(store: Store, uid: str, *, loses_work: bool) -> bool:
    """Before anything is deleted, so that a restore or a merge either comes first or is refused."""
    with store.transaction():
        worker = workers.get(store, uid)
        if is_in_play(worker) or worker.request:
            return False
        workers.change(store, uid, "purged", {"tree": "purged", "merged": False if loses_work else worker.merged})
        return True


def _loses_work(tree: Worktree) -> bool:
    """Uncommitted files that a merge would have taken. Since its teardown, `merged` has spoken only of its commits."""
    saved = read_manifest(tree.worker)
    if not (tree.worker.tree == "removed" and tree.worker.merged and saved and saved.only_copy):
        return False
    try:
        return not is_merged(tree, work.peek(tree))
    except EccError:
        return True  # its repository is gone, or no longer has what was saved


def _is_redundant(tree: Worktree) -> bool:
    saved = read_manifest(tree.worker)
    if saved is None or saved.commit is None:
        return not tree.files.archive.exists()
    if tree.worker.pipeline and tree.worker.state != "completed":
        return False  # what its steps wrote and was undone is kept nowhere else
    if saved.only_copy or not saved.head or not os.path.isdir(tree.worker.git_dir):
        return False
    # A fresh clone at the same path may never have had the commit.
    return bool(tree.repository.commit_of(saved.head)) and is_merged(tree, saved.head)
