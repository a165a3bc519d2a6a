"""The only place where a worktree or a branch is removed."""

import os
from pathlib import Path

from ecc_orch.worktrees import seeds, spares
from ecc_orch.worktrees.manifest import Saved, read_manifest, write_manifest
from ecc_orch.worktrees.merged import is_merged
from ecc_orch.worktrees.ownership import Worktree, delete_tree, linked_worktree
from ecc_orch.worktrees.save import Listing, ignored_roots, list_files, save, save_branch
from ecc_state.errors import EccError, explain
from ecc_state.home import ecc_home


def save_and_remove(tree: Worktree, *, resumed: bool) -> bool:
    """Returns whether the commits of both its branch and its HEAD are merged. If not, the branch is kept."""
    if resumed and tree.worker.tree == "making" and not tree.admin():
        with tree.lock:
            tree.clear_unfinished_registration()
    # The tree is moved here before it is deleted, so a deletion that is cut short leaves nothing at its real path.
    aside = tree.path.with_name(f".ecc-removing-{tree.worker.uid}")
    saved = read_manifest(tree.worker)
    if saved is None:
        if aside.exists():
            aside.rename(tree.path)
        try:
            saved, untouched = _save_and_move_aside(tree, aside)
            write_manifest(tree.worker, saved)
        except (EccError, OSError):
            if aside.exists():
                aside.rename(tree.path)
            raise
        spares.keep(tree, aside, untouched)
    try:
        _delete(tree, aside)
    except OSError as error:
        raise EccError(
            f"its work is saved, but {aside} cannot be deleted: {explain(error).message}",
            "delete that folder by hand, then try again",
        ) from error
    if not saved.commit:
        return False
    return all(is_merged(tree, tip) for tip in {saved.head, saved.branch_tip} if tip) and drop_branch_if_merged(tree)


def discard_unused(tree: Worktree) -> None:
    """Undo a checkout or restore that has just failed. Nothing has run in it, so there is nothing to save."""
    if tree.admin():
        tree.confirmed_admin()
        _delete(tree, tree.path)
    if tree.worker.standing and tree.repository.commit_of(f"refs/heads/{tree.worker.branch}") == tree.worker.base:
        _drop_branch(tree, tree.worker.base)


def discard_scratch(tree: Worktree) -> None:
    """A merge's trial worktree, under the home. It holds a commit that can be made again, and what a check left."""
    _delete(tree, tree.path)
    with tree.lock:
        tree.clear_unfinished_registration()


def _save_and_move_aside(tree: Worktree, aside: Path) -> tuple[Saved, Listing]:
    """Also returns the files that are still just as the checkout left them."""
    admin = tree.admin()
    if admin is None and not (tree.worker.tree == "ready" and os.path.lexists(tree.path)):
        return save_branch(tree) if os.path.isdir(tree.worker.git_dir) else Saved(), {}
    if admin and (admin / "locked").exists():
        raise EccError(f"{tree.path} is locked", "run `git worktree unlock` on it")
    if admin and not os.path.lexists(tree.path):
        _revive(tree, admin)
    admin = tree.confirmed_admin()
    _require_unused(tree)
    seeds.note_edits(tree)
    ignored = ignored_roots(tree.git(admin))
    listing = list_files(tree.path, ignored)
    saved = save(tree, admin, listing)
    tree.path.rename(aside)
    if list_files(aside, ignored) != listing:
        raise EccError(f"files in {tree.path} changed while they were being saved", "stop whatever is writing there")
    checked_out_at = tree.checked_out_at(admin)
    return saved, {path: found for path, found in listing.items() if found[2] < checked_out_at}


def _revive(tree: Worktree, admin: Path) -> None:
    """The folder was deleted by hand, but git still has its index and HEAD, and they may hold work."""
    elsewhere = linked_worktree(admin)
    if elsewhere != tree.path and elsewhere.exists():
        raise EccError(f"its worktree has been moved to {elsewhere}", f"move it back to {tree.path} with git")
    tree.path.mkdir(parents=True)
    (tree.path / ".git").write_bytes(b"gitdir: %b\n" % bytes(admin))
    tree.git(admin).run("checkout-index", "--all")


def _require_unused(tree: Worktree) -> None:
    from ecc_orch.system import processes  # a launch does not wait for psutil to load

    with tree.lock:
        nested = [path for path in tree.repository.worktrees() if path.startswith(f"{tree.path}/")]
    if nested := [path for path in nested if os.path.exists(path)]:
        raise EccError(f"{tree.path} holds another worktree, {nested[0]}", "remove or move that one first")
    if users := processes.users_of(tree.path):
        raise EccError(f"{tree.path} is in use by {', '.join(users[:3])}", "close that, or leave the folder")


def _delete(tree: Worktree, folder: Path) -> None:
    delete_tree(folder)
    with tree.lock:
        if admin := tree.admin():
            # In one step, since git stumbles over a worktree's folder that is only partly there.
            admin.rename(_admin_aside(tree))
    delete_tree(_admin_aside(tree))


def _admin_aside(tree: Worktree) -> Path:
    return Path(tree.worker.git_dir, f"ecc-removing-{tree.worker.uid}")


def drop_branch_if_merged(tree: Worktree) -> bool:
    git, ref = tree.repository, f"refs/heads/{tree.worker.branch}"
    tip = git.commit_of(ref)
    if tip is None:
        return True
    if not is_merged(tree, tip):
        return False
    _drop_branch(tree, tip)
    return True


def drop_branch_in_own_clone(tree: Worktree) -> None:
    """In a host's clone nobody else would ever delete it."""
    saved, ours = read_manifest(tree.worker), Path(tree.worker.git_dir).is_relative_to(ecc_home().resolve() / "host")
    tip = tree.repository.commit_of(f"refs/heads/{tree.worker.branch}") if ours else None
    if tip and saved and tip == saved.branch_tip:
        _drop_branch(tree, tip)


def _drop_branch(tree: Worktree, tip: str) -> None:
    git, ref = tree.repository, f"refs/heads/{tree.worker.branch}"
    with tree.lock:
        if ref not in git.worktrees().values():
            git.run("update-ref", "-d", ref, tip)
