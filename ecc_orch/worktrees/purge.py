"""Dropping what was saved at teardown. Branches are never touched here."""

import os

from msgspec import Struct

from ecc_orch.worktrees.manifest import read_manifest, saved_ref
from ecc_orch.worktrees.ownership import Worktree, delete_tree
from ecc_orch.worktrees.remove import is_merged
from ecc_state import workers
from ecc_state.store import Store


class Purged(Struct):
    dropped: list[str] = []
    kept: list[str] = []


def purge(store: Store, uids: list[str], *, even_unmerged: bool, dry_run: bool) -> Purged:
    result = Purged()
    for worker in (workers.get(store, uid) for uid in uids):
        tree = Worktree(worker)
        if worker.tree != "removed" or worker.request or not (even_unmerged or _is_redundant(tree)):
            result.kept.append(worker.id)
            continue
        result.dropped.append(worker.id)
        if not dry_run:
            if os.path.isdir(worker.git_dir):
                tree.repository.run("update-ref", "-d", saved_ref(worker))
            delete_tree(tree.files.folder)
            workers.change(store, worker.uid, "purged", {"tree": "purged"})
    return result


def _is_redundant(tree: Worktree) -> bool:
    saved = read_manifest(tree.worker)
    if saved is None or saved.commit is None:
        return not tree.files.archive.exists()
    if saved.only_copy or not saved.head or not os.path.isdir(tree.worker.git_dir):
        return False
    # A fresh clone at the same path may never have had the commit.
    return bool(tree.repository.commit_of(saved.head)) and is_merged(tree, saved.head)
