"""Which files a worktree has from the user's checkout and not from its commit. They are not the worker's work."""

import hashlib
import json
import os
from collections.abc import Collection, Container
from pathlib import Path

from ecc_orch.system.git import Git
from ecc_orch.worktrees.ownership import Worktree
from ecc_orch.worktrees.save import CACHES
from ecc_state.files import write_atomically

_TEST_CACHES = frozenset(("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache"))


class NotWork(Container[str]):
    """Some paths with all below them, and caches that running tests leaves even where git does not ignore them."""

    def __init__(self, paths: Collection[str] = (), caches: frozenset[str] = _TEST_CACHES) -> None:
        self._paths = paths
        self._caches = caches

    def __contains__(self, path: object) -> bool:
        parts = str(path).rstrip("/").split("/")
        below = ("/".join(parts[:length]) in self._paths for length in range(1, len(parts) + 1))
        return any(below) or not self._caches.isdisjoint(parts[:-1])


def record(tree: Worktree, admin: Path) -> None:
    """A seeded file that is just as in the commit is an ordinary file, and is not recorded."""
    git = tree.git(admin).with_env(GIT_LITERAL_PATHSPECS="1")
    caches = [f"--exclude={name}/" for name in CACHES]
    paths = git.records("ls-files", "-z", "--modified", "--others", *caches, "--", *tree.worker.spec.seed_paths)
    write_atomically(tree.files.seeds, json.dumps({path: _digest(tree.path / path) for path in paths}))


def recorded(tree: Worktree) -> dict[str, str | None]:
    try:
        digests: dict[str, str | None] = json.loads(tree.files.seeds.read_bytes())
    except FileNotFoundError:
        return {}
    return digests


def edited(tree: Worktree) -> list[str]:
    """For a torn-down worker, those that were edited when it was torn down."""
    if not tree.worker.standing:
        return json.loads(tree.files.edited_seeds.read_bytes()) if tree.files.edited_seeds.exists() else []
    return sorted(path for path, digest in recorded(tree).items() if _digest(tree.path / path) != digest)


def note_edits(tree: Worktree) -> None:
    if tree.files.seeds.exists() and tree.path.exists():
        write_atomically(tree.files.edited_seeds, json.dumps(edited(tree)))


def unstage(scratch: Git, head: str, paths: Container[str]) -> None:
    """Make these entries of the index what they are in `head`."""
    if not paths:
        return
    fields = scratch.records("diff-index", "--cached", "-z", "--no-renames", head)
    entries = (
        (change[1:].split(), path) for change, path in zip(fields[::2], fields[1::2], strict=True) if path in paths
    )
    lines = b"".join(os.fsencode(f"{mode} {blob}\t{path}\0") for (mode, _, blob, *_), path in entries)
    scratch.raw("update-index", "-z", "--index-info", stdin=lines)


def _digest(path: Path) -> str | None:
    if path.is_symlink():
        return os.readlink(path)
    if not path.is_file():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
