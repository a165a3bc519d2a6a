"""Saving all that a worktree holds: in git under `refs/ecc/`, and what git cannot hold exactly in an archive."""

import os
import stat
import tarfile
from collections.abc import Iterator
from pathlib import Path

from ecc_orch.system.git import AS_ECC, Git
from ecc_orch.worktrees.manifest import Saved, saved_ref
from ecc_orch.worktrees.ownership import MARKER, Worktree
from ecc_orch.worktrees.snapshot import scratch_index, stage, stage_everything
from ecc_state.files import replacing

# Left out only where git ignores them. So is any ignored folder that holds one of the tags.
CACHES = frozenset(
    "node_modules __pycache__ .pytest_cache .mypy_cache .ruff_cache .tox .nox .next .nuxt .turbo .parcel-cache".split()  # noqa: SIM905
)
_CACHE_TAGS = ("CACHEDIR.TAG", "pyvenv.cfg")
_OPERATION_HEADS = ("ORIG_HEAD", "MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "REBASE_HEAD")
_AUTOSTASHES = ("MERGE_AUTOSTASH", "rebase-merge/autostash", "rebase-apply/autostash")
_PLACE_BOUND = {"gitdir", "commondir", "locked", MARKER}
# The originals are about to go, so the copies must be on disk. No setting of the user's may refuse a file.
_SAVING = ("core.fsync=committed", "core.safecrlf=false", "core.fsmonitor=false")

Listing = dict[str, tuple[int, int, int]]  # path: (mode, size, time of the last change)


def ignored_roots(git: Git) -> set[str]:
    listed = git.records("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    return {path.rstrip("/") for path in listed}


def list_files(root: Path, ignored: set[str]) -> Listing:
    """Everything in a worktree but its `.git` link and ignored caches."""
    listing: Listing = {}
    pending = [("", False)]
    while pending:
        folder, inside_ignored = pending.pop()
        for entry in os.scandir(root / folder):
            path, found = folder + entry.name, entry.stat(follow_symlinks=False)
            is_ignored = inside_ignored or path in ignored
            if not stat.S_ISDIR(found.st_mode):
                listing[path] = (found.st_mode, found.st_size, found.st_ctime_ns)
            elif not (is_ignored and _is_cache(entry)):
                listing[path] = (found.st_mode, 0, 0)
                # A nested repository has its own idea of what is ignored.
                pending.append((f"{path}/", is_ignored and entry.name != ".git"))
    listing.pop(".git", None)
    return listing


def _is_cache(folder: os.DirEntry[str]) -> bool:
    if os.path.lexists(f"{folder.path}/.git"):
        return False
    return folder.name in CACHES or any(os.path.exists(f"{folder.path}/{tag}") for tag in _CACHE_TAGS)


def save_branch(tree: Worktree) -> Saved:
    """All that is left when the worktree was never made, or was removed by hand."""
    worker = tree.worker
    tip = tree.repository.commit_of(f"refs/heads/{worker.branch}")
    commit = tip or tree.repository.commit_of(worker.base)
    if commit:
        tree.repository.run("update-ref", saved_ref(worker), commit)
    return Saved(commit, commit, f"refs/heads/{worker.branch}", tip)


def save(tree: Worktree, admin: Path, listing: Listing) -> Saved:
    worker, git = tree.worker, tree.git(admin).with_env(**AS_ECC).with_settings(*_SAVING)
    head, tip = git.commit_of("HEAD"), git.commit_of(f"refs/heads/{worker.branch}")
    with scratch_index(git, admin) as scratch:
        entries = [(entry[0], entry[2:]) for entry in scratch.records("ls-files", "-z", "-v")]
        stage(scratch, sorted({path for tag, path in entries if tag == "M"}))  # unmerged entries cannot go in a tree
        staged = scratch.run("write-tree")
        changed = stage_everything(scratch, tree.path)
        working = scratch.run("write-tree")
    # Any other tag means that git has been told not to look at the file, so it may hide an edit.
    clean = {path for tag, path in entries if tag == "H"} - changed
    # Git calls a file clean whatever its mode, its line ends, or the part of it that a filter strips.
    checked_out_at = tree.checked_out_at(admin)
    touched = {path for path, (_, _, changed_at) in listing.items() if changed_at >= checked_out_at}
    folders = {path for path, (mode, _, _) in listing.items() if stat.S_ISDIR(mode)}
    _write_archive(tree, admin, sorted(listing.keys() - clean | touched | folders))

    heads = [commit for commit in (head, tip) if commit]
    loose = _unreferenced_commits(git, admin, head)
    index = git.commit_tree(staged, heads[:1] + _conflict_sides(git), f"Index of {worker.id}")
    commit = git.commit_tree(working, [*heads, index, *loose], f"Work of {worker.id}, saved at teardown")
    git.run("update-ref", saved_ref(worker), commit)
    committed = head and head == tip and staged == working == git.tree_of(head)
    only_in_archive = listing.keys() - clean - folders or touched & filtered(git) or (admin / "modules").exists()
    return Saved(
        commit,
        head,
        git.answer("symbolic-ref", "--quiet", "HEAD"),
        tip,
        only_copy=bool(not committed or loose or only_in_archive),
        archived=True,
        absent=[path for tag, path in entries if tag in "Ss" and path not in listing],
    )


def filtered(git: Git) -> set[str]:
    return set(git.records("ls-files", "-z", "--", ":(exclude,attr:!filter)"))


def _conflict_sides(git: Git) -> list[str]:
    """A commit for the versions of conflicted files, which only the index may know of, as after a dropped stash."""
    entries = [entry.split() for entry in git.records("ls-files", "-z", "--unmerged", "--resolve-undo")]
    blobs = {blob for mode, blob, *_ in entries if mode != "160000"}
    if not blobs:
        return []
    listed = "".join(f"100644 blob {blob}\t{blob}\n" for blob in blobs)
    return [git.commit_tree(git.run("mktree", stdin=listed.encode()), [], "Sides of conflicts")]


def _unreferenced_commits(git: Git, admin: Path, head: str | None) -> list[str]:
    """Tips that only this worktree's reflog, private refs or unfinished merge or rebase keep alive."""
    names = git.run("rev-list", "--walk-reflogs", "HEAD", "--").split() if head else []
    names += git.run("for-each-ref", "--format=%(objectname)", "refs/worktree", "refs/bisect", "refs/rewritten").split()
    names += _OPERATION_HEADS  # in a reftable repository most of them are not files
    for file in (admin / name for name in _OPERATION_HEADS + _AUTOSTASHES):
        names += file.read_text().split() if file.exists() else []
    stdin = "".join(f"{name}\n" for name in dict.fromkeys(names)).encode()
    # `--stdin` is read where it stands, so `--not` applies only to what follows.
    listed = git.run(
        "rev-list",
        "--ignore-missing",
        "--parents",
        "--stdin",
        "--not",
        "--branches",
        "--tags",
        "--remotes",
        stdin=stdin,
    )
    families = [line.split() for line in listed.splitlines()]
    parents = {parent for family in families for parent in family[1:]}
    return [family[0] for family in families if family[0] not in parents]


def _write_archive(tree: Worktree, admin: Path, paths: list[str]) -> None:
    with replacing(tree.files.archive, durable=True) as file, tarfile.open(fileobj=file, mode="w") as archive:
        for path in paths:
            archive.add(tree.path / path, f"tree/{path}", recursive=False)
        for entry in _admin_entries(admin):
            archive.add(entry, f"git/{entry.name}")


def _admin_entries(admin: Path) -> Iterator[Path]:
    """The index, the reflog, a merge or rebase in progress, and the repositories of submodules."""
    return (entry for entry in admin.iterdir() if entry.name not in _PLACE_BOUND and entry.suffix != ".lock")
