"""Following what a live worktree holds, cheaply enough to do it again and again."""

import os
import shutil
import time
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from ecc_orch.landing import in_memory
from ecc_orch.system.git import Git, GitError
from ecc_orch.worktrees import seeds
from ecc_orch.worktrees.ownership import Worktree
from ecc_orch.worktrees.save import CACHES
from ecc_orch.worktrees.snapshot import stage_everything

LARGEST_FILE = 10 * 2**20  # a growing log would otherwise be copied into the repository on every look
_RETRIES = 3
_CLOCK_TICK_NS = 20_000_000  # files' times lag the clock


class Snapshot(Struct, frozen=True):
    head: str
    commit: str  # the head, or a provisional commit on it if there is uncommitted work
    paths: frozenset[str]  # changed since its base
    emptied: frozenset[str]  # folders that lost a file, and so may have been renamed
    folders: frozenset[str]  # every folder above a changed path

    def may_clash_with(self, other: "Snapshot") -> bool:
        """Only a real merge can tell. This spares it for the pairs that have nothing to do with each other."""
        return not self.paths.isdisjoint(other.paths) or any(
            not (one.paths | one.emptied).isdisjoint(another.folders) for one, another in ((self, other), (other, self))
        )


class Follower:
    """It keeps an index of its own, so git need only say what changed since the last look."""

    def __init__(self, tree: Worktree) -> None:
        self.tree = tree
        self.snapshot: Snapshot | None = None
        self._admin = tree.confirmed_admin()
        self._index = tree.files.forecast_index
        self._git = tree.git(self._admin).with_env(GIT_INDEX_FILE=str(self._index))
        self._copied: tuple[int, ...] | None = None
        self._telltales = (tree.files.log, self._admin / "index", self._admin / "logs/HEAD")
        self._settled = False
        self._signs: object = None
        self._looked_at = 0
        self._base = _fork_point(tree)

    def shows_signs_of_change(self) -> bool:
        """It has printed something, or used git."""
        return self._read_signs() != self._signs

    def files_changed(self) -> bool:
        return _newest_change(str(self.tree.path)) >= self._looked_at

    def _read_signs(self) -> object:
        return list(map(_stamp, self._telltales))

    def look(self, head: str) -> Snapshot:
        for _ in range(_RETRIES):
            with suppress(GitError, FileNotFoundError):  # the worker rewrote or deleted a file while it was being read
                return self._look_once(head)
        return self._look_once(head)

    def _look_once(self, head: str) -> Snapshot:
        self._signs, self._looked_at = self._read_signs(), time.time_ns() - _CLOCK_TICK_NS
        try:
            self.snapshot = self._look(head)
        except (GitError, FileNotFoundError):
            self._copied = self.snapshot = None
            raise
        return self.snapshot

    def _look(self, head: str) -> Snapshot:
        git, theirs = self._git, self._admin / "index"
        recopied = _stamp(theirs) != self._copied
        if recopied:
            self._copied = _stamp(theirs)
            Path(f"{self._index}.lock").unlink(missing_ok=True)
            shutil.copy2(theirs, self._index)
            self._index.chmod(0o600)
            self._settled = _written_after_its_files(theirs, self.tree.checked_out_at(self._admin))
        if not self._settled:
            # Git re-reads every file as young as the index, until the index is written again a second later.
            self._settled = time.time() - theirs.stat().st_mtime > 1
            git.attempt("update-index", "-q", "--unmerged", "--refresh")
        staged = stage_everything(git, self.tree.path, seeds.NotWork(seeds.recorded(self.tree)), LARGEST_FILE)
        if self.snapshot and self.snapshot.head == head and not (recopied or staged):
            return self.snapshot
        content = git.run("write-tree")
        dirty = content != git.tree_of(head)
        return describe(git, self._base, head, in_memory.provisional_commit(git, content, [head]) if dirty else head)


def describe(git: Git, base: str, head: str, commit: str) -> Snapshot:
    fields = git.records("diff-tree", "-r", "-z", "--name-status", base, commit) if commit != base else []
    changes = list(zip(fields[::2], fields[1::2], strict=True))
    emptied = {os.path.dirname(path) for status, path in changes if status == "D"} - {""}
    folders = {str(folder) for _, path in changes for folder in Path(path).parents}
    return Snapshot(head, commit, frozenset(path for _, path in changes), frozenset(emptied), frozenset(folders))


def _stamp(path: Path) -> tuple[int, ...] | None:
    try:
        found = path.stat()
    except FileNotFoundError:
        return None
    return found.st_ino, found.st_size, found.st_mtime_ns


def _written_after_its_files(index: Path, checked_out_at: int) -> bool:
    return index.stat().st_mtime_ns > checked_out_at + 10**9


def _fork_point(tree: Worktree) -> str:
    """A dependent carries its dependencies' changes too, and they may be torn down and so not looked at."""
    worker = tree.worker
    shared = (
        worker.spec.depends_on
        and worker.target
        and tree.repository.attempt("merge-base", worker.base, worker.target)[1]
    )
    return shared.decode().strip() if shared else worker.base


def _newest_change(folder: str) -> int:
    newest = 0
    with suppress(OSError), os.scandir(folder) as entries:
        newest = os.stat(folder).st_ctime_ns
        for entry in entries:
            if not entry.is_dir(follow_symlinks=False):
                newest = max(newest, entry.stat(follow_symlinks=False).st_ctime_ns)
            elif entry.name not in CACHES and entry.name not in (".venv", "target"):
                newest = max(newest, _newest_change(entry.path))
    return newest
