"""Moving a branch that is checked out. If git stops half-way, as on a full disk, the files are put back."""

import hashlib
import json
import os
import shutil
from contextlib import suppress
from pathlib import Path

from ecc_orch.system.git import Git, GitError
from ecc_state.errors import EccError
from ecc_state.files import write_atomically
from ecc_state.home import private_dir

_NO_FILE = (b"000000", b"160000")  # absent, or a submodule


class Checkout:
    """A note of the move is made first, so that what cannot be put back at once is put back before the next."""

    def __init__(self, path: str, git: Git) -> None:
        self._path = Path(path)
        self._git = git
        self._note = private_dir("merges") / f"moving-{hashlib.sha256(os.fsencode(path)).hexdigest()[:12]}.json"

    def fast_forward(self, old: str, new: str) -> None:
        """Git itself keeps the edits that are there, or refuses before it touches anything."""
        self._put_back(at_once=False)
        paths = self._git.records("diff-tree", "-r", "-z", "--name-only", old, new)
        stamps = {path: _stamp(self._path / path) for path in paths}
        write_atomically(self._note, json.dumps([old, new, self._moves_of_head(), stamps]))
        try:
            self._git.run(
                "merge", "--quiet", "--ff-only", "--no-autostash", "--no-overwrite-ignore", "--no-squash", new
            )
        except GitError as error:
            hint = error.hint or f"commit or stash what is in the way in {self._path}"
            try:
                hint = "merge again once that is mended" if self._put_back(at_once=True) and not error.hint else hint
            except (EccError, OSError):
                hint = f"{self._path} is partly updated; mend the cause and merge again, which puts that right"
            raise GitError(error.message, hint) from error
        self._note.unlink()

    def _moves_of_head(self) -> str:
        return self._git.run("rev-list", "--walk-reflogs", "--count", "HEAD", "--")

    def _put_back(self, *, at_once: bool) -> bool:
        """Whether a move had been cut short. Unless `at_once`, the user may have been at work here since."""
        if not self._note.exists():
            return False
        old, new, moves, stamps = json.loads(self._note.read_bytes())
        touched = {path for path, stamp in stamps.items() if _stamp(self._path / path) != stamp}
        if cut_short := bool(touched) and (self._git.commit_of("HEAD"), self._moves_of_head()) == (old, moves):
            self._undo(old, new, touched if at_once else self._less_the_users(touched, old, new))
        self._note.unlink()
        return cut_short

    def _less_the_users(self, touched: set[str], old: str, new: str) -> set[str]:
        """What is staged as neither commit has it is theirs. The rest is copied, as an edit can look half-written."""
        unlike_old, unlike_new = (
            set(self._git.records("diff-index", "--cached", "-z", "--name-only", commit, "--")) for commit in (old, new)
        )
        rest, copies = touched - (unlike_old & unlike_new), ("backups", f"merge-{os.urandom(4).hex()}")
        for path in (path for path in rest if _stamp(self._path / path)):
            shutil.copy2(self._path / path, private_dir(*copies, *Path(path).parts[:-1]), follow_symlinks=False)
        return rest

    def _undo(self, old: str, new: str, touched: set[str]) -> None:
        if os.path.exists(
            lock := self._git.run("rev-parse", "--path-format=absolute", "--git-path", "index") + ".lock"
        ):
            raise GitError(f"another git is at work in {self._path}", f"merge again; if there is none, delete {lock}")
        fields = self._git.raw("diff-tree", "-r", "-z", old, new).split(b"\0")[:-1]
        entries, to_write = b"", []
        for change, name in zip(fields[::2], fields[1::2], strict=True):
            old_mode, new_mode, old_blob, new_blob, _ = change.removeprefix(b":").split()
            blobs = [blob for mode, blob in ((old_mode, old_blob), (new_mode, new_blob)) if mode not in _NO_FILE]
            if (path := os.fsdecode(name)) in touched and self._holds_nothing_else(path, blobs):
                self._remove(path)
                entries += b"%b %b\t%b\0" % (old_mode, old_blob, name)
                to_write += [path] * (old_mode not in _NO_FILE)
        self._git.raw("update-index", "-z", "--index-info", stdin=entries)
        self._git.feed("checkout-index", "--index", paths=to_write)

    def _holds_nothing_else(self, path: str, blobs: list[bytes]) -> bool:
        """Than the beginning of one of these. Anything more is an edit that the user has made since."""
        file = self._path / path
        if _stamp(file) is None:
            return True
        content = os.readlink(bytes(file)) if file.is_symlink() else file.read_bytes()
        versions = (self._git.raw("cat-file", "--filters", f"--path={path}", blob.decode()) for blob in blobs)
        return any(version.startswith(content) for version in versions)

    def _remove(self, path: str) -> None:
        if _stamp(file := self._path / path):
            file.unlink()
            with suppress(OSError):
                os.removedirs(file.parent)


def _stamp(file: Path) -> list[int] | None:
    """None if no file or link is there."""
    with suppress(FileNotFoundError, NotADirectoryError):
        found = file.lstat()
        is_ours = os.path.realpath(file.parent) == str(file.parent) and (file.is_symlink() or file.is_file())
        return [found.st_ino, found.st_size, found.st_ctime_ns] if is_ours else None
    return None
