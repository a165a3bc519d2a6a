"""Telling the worktrees that ecc made from everything else."""

import os
import shutil
import stat
import threading
from pathlib import Path

from ecc_orch.system.environment import OWNER
from ecc_orch.system.git import Git
from ecc_orch.worker_files import WorkerFiles
from ecc_state.errors import EccError
from ecc_state.files import write_atomically
from ecc_state.records import Worker

MARKER = "ecc-worker"  # in git's own folder for the worktree; holds the worker's uid

# Git fails when one command reads the list of worktrees, or the config, while another is changing it.
_repository_locks: dict[str, threading.RLock] = {}


def job_owner(worker: Worker) -> str:
    return f"{worker.uid}:job"


class Worktree:
    """Where one worker's worktree is, or will be."""

    def __init__(self, worker: Worker, *, mark: str | None = None) -> None:
        self.worker = worker
        self._mark = mark or worker.uid  # another one for a scratch worktree
        self.path = worker.path
        self.files = WorkerFiles(worker.uid)
        self.lock = _repository_locks.setdefault(worker.git_dir, threading.RLock())
        # The caller's variables, because hooks and filters such as git-lfs depend on them.
        self.env = self.files.load_environment() | {OWNER: job_owner(worker)}
        self.repository = Git.repository(worker.git_dir, self.env)

    def git(self, admin: Path) -> Git:
        return Git.checkout(self.path, admin, self.env)

    def in_place(self) -> Git:
        """Git as the user would run it there, for hooks: an explicit location would reach them as `GIT_DIR`."""
        self.confirmed_admin()
        return Git.discover(self.path, self.env)

    def admin(self) -> Path | None:
        """Git's folder for our worktree, if it has one."""
        root = Path(self.worker.git_dir, "worktrees")
        if _text(root / self.path.name / MARKER) == self._mark:
            return root / self.path.name
        return next((marker.parent for marker in root.glob(f"*/{MARKER}") if _text(marker) == self._mark), None)

    def confirmed_admin(self) -> Path:
        """Git's folder for our worktree, once it is certain that the folder at our path is that worktree."""
        admin = self.admin()
        if admin and not self.path.is_symlink() and _linked_admin(self.path) == admin.resolve():
            return admin
        if not os.path.isdir(self.worker.git_dir):
            raise EccError(
                f"its repository, {self.worker.git_dir}, is gone",
                f"put the repository back, or move {self.path} away to keep its files",
            )
        if os.path.lexists(self.path):
            raise EccError(
                f"{self.path} is not the worktree that ecc made",
                "move that folder away, or run `git worktree repair` if only its link is broken",
            )
        raise EccError(f"{self.path} is gone")

    def note_checkout(self, admin: Path) -> None:
        """Every file is now just as git wrote it."""
        os.utime(admin / MARKER)

    def checked_out_at(self, admin: Path) -> int:
        return (admin / MARKER).stat().st_mtime_ns

    def register(self, start: str, *options: str, resumed: bool) -> Path:
        """Make the worktree known to git, with no files yet."""
        with self.lock:
            if resumed and self.admin():
                admin = self.confirmed_admin()
                for draft in (*admin.glob("*.lock"), *admin.glob(".*.tmp")):
                    draft.unlink()
                return admin
            if resumed:
                self.clear_unfinished_registration()
            if os.path.lexists(self.path):
                raise EccError(f"{self.path} exists and ecc did not make it", "move that folder away")
            self.repository.run("worktree", "add", "--quiet", "--no-checkout", *options, "--", str(self.path), start)
            made = _linked_admin(self.path)
            assert made
            try:
                write_atomically(made / MARKER, self._mark)
            except OSError:
                self.clear_unfinished_registration()  # unmarked, it would be taken for someone else's
                raise
            return made

    def clear_unfinished_registration(self) -> None:
        if self.path.is_dir() and set(os.listdir(self.path)) - {".git"}:
            return
        for link in Path(self.worker.git_dir).glob("worktrees/*/gitdir"):
            if not link.with_name("index").exists() and linked_worktree(link.parent) == self.path:
                delete_tree(link.parent)
        if self.path.is_dir() and not (self.path / ".git").is_dir():
            delete_tree(self.path)


def _text(path: Path) -> str | None:
    try:
        return os.fsdecode(path.read_bytes()).removesuffix("\n")
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError):
        return None


def _linked_admin(worktree: Path) -> Path | None:
    link = _text(worktree / ".git")
    return (worktree / link.removeprefix("gitdir: ")).resolve() if link else None


def linked_worktree(admin: Path) -> Path:
    return (admin / (_text(admin / "gitdir") or "")).resolve().parent


def delete_tree(path: Path) -> None:
    """Delete a file, link or folder, read-only folders included. Links are never followed."""
    if not path.is_dir() or path.is_symlink():
        path.unlink(missing_ok=True)
        return
    try:
        shutil.rmtree(path)
    except PermissionError:
        path.chmod(stat.S_IRWXU)
        for folder, children, _ in os.walk(path):
            for child in (Path(folder, name) for name in children):
                if not child.is_symlink():
                    child.chmod(stat.S_IRWXU)
        shutil.rmtree(path)
