"""Bringing a torn-down worktree back as it was."""

import os
import tarfile
from pathlib import Path

from ecc_orch.worktrees.manifest import Saved, read_manifest
from ecc_orch.worktrees.ownership import Worktree, delete_tree
from ecc_orch.worktrees.remove import discard_unused
from ecc_state.errors import EccError


def restore(tree: Worktree, *, resumed: bool) -> str:
    """Returns the worker's branch, which has a new name if the old one has moved on."""
    saved = read_manifest(tree.worker)
    if saved is None and tree.admin():
        return _branch_after(tree, tree.confirmed_admin())
    if saved is None or saved.commit is None:
        raise EccError("nothing was saved of it")
    if not (os.path.isdir(tree.worker.git_dir) and tree.repository.commit_of(saved.commit)):
        raise EccError(
            f"the repository at {tree.worker.git_dir} is gone, or no longer has its commits",
            f"put it back; the files that the worker changed are also in {tree.files.archive}"
            if saved.archived
            else None,
        )
    try:
        admin = tree.register(saved.commit, "--detach", resumed=resumed)
        git = tree.git(admin)
        git.run("read-tree", "--no-recurse-submodules", saved.commit)
        git.feed("update-index", "--force-remove", paths=saved.absent)
        git.run("checkout-index", "--all", "--force", "--index")
        tree.note_checkout(admin)
        if saved.archived:
            _put_files_back(tree, admin)
            git.run("hash-object", "-w", "--stdin", stdin=b"")  # `git add -N` entries need it, and no tree keeps it
        _put_head_back(tree, admin, saved)
    except (EccError, OSError):
        if not resumed:  # after an interruption someone may have put files there
            discard_unused(tree)
        raise
    tree.files.manifest.unlink()
    return _branch_after(tree, admin)


def _put_files_back(tree: Worktree, admin: Path) -> None:
    # Git's own files arrive by renaming: with HEAD missing or half written, no later attempt could run git here.
    arriving = admin / "ecc-restoring"
    delete_tree(arriving)
    _unpack(tree.files.archive, {"tree": tree.path, "git": arriving})
    with tree.lock:
        for entry in sorted(arriving.iterdir()):
            if entry.is_dir():
                delete_tree(admin / entry.name)
            entry.replace(admin / entry.name)
    arriving.rmdir()


def _unpack(archive_path: Path, places: dict[str, Path]) -> None:
    with tarfile.open(archive_path) as archive:
        archive.extraction_filter = lambda member, _: member  # our own archive: modes and links stay as they were
        by_place: dict[str, list[tarfile.TarInfo]] = {place: [] for place in places}
        for member in archive.getmembers():
            place, _, member.name = member.name.partition("/")
            by_place[place].append(member)
            if member.islnk():
                linked_place, _, linked = member.linkname.partition("/")
                member.linkname = str(places[linked_place] / linked)
            # A folder precedes its files, so a link in its place is gone before anything could pass through it.
            present = places[place] / member.name
            if not (member.isdir() and present.is_dir()) or present.is_symlink():
                delete_tree(present)
        for place, members in by_place.items():
            archive.extractall(places[place], members, numeric_owner=True)


def _put_head_back(tree: Worktree, admin: Path, saved: Saved) -> None:
    git, own = tree.git(admin), f"refs/heads/{tree.worker.branch}"
    with tree.lock:
        in_use = {ref for path, ref in tree.repository.worktrees().items() if path != str(tree.path)}
        if saved.branch_tip and not git.commit_of(own):
            git.run("update-ref", own, saved.branch_tip, "")
        if not (saved.head and saved.head_ref):
            return  # detached or unborn, and the archive has put that back
        ref = saved.head_ref
        if ref in in_use or git.commit_of(ref) not in (None, saved.head):
            ref = _spare_ref(tree)
        git.run("update-ref", ref, saved.head)
        git.run("symbolic-ref", "HEAD", ref)


def _spare_ref(tree: Worktree) -> str:
    return f"refs/heads/{tree.worker.branch}-restored-{tree.worker.uid[:4]}"


def _branch_after(tree: Worktree, admin: Path) -> str:
    head = tree.git(admin).answer("symbolic-ref", "--quiet", "HEAD")
    return _spare_ref(tree).removeprefix("refs/heads/") if head == _spare_ref(tree) else tree.worker.branch
