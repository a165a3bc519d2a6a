"""Running git. Only GitPython's command wrapper is used: its object layer fails on SHA-256 and reftable."""

import os
import tempfile
from collections.abc import Iterable, Mapping
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Self, cast

from ecc_orch.system.environment import GIT_LOCATION, require_programs, require_version
from ecc_state.errors import EccError

for _name in GIT_LOCATION:
    os.environ.pop(_name, None)
require_programs("git")  # GitPython cannot even be imported without it

import git as gitpython  # noqa: E402

# In git's folder for a worktree, each of these means that a merge, a pick or a rebase is under way.
UNFINISHED = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply")
AS_ECC = {
    f"GIT_{role}_{key}": value
    for role in ("AUTHOR", "COMMITTER")
    for key, value in (("NAME", "ecc"), ("EMAIL", "ecc@localhost"))
}


class GitError(EccError):
    pass


def _failure(command: str, code: int, errors: str) -> GitError:
    detail = " ".join([line.strip() for line in errors.splitlines() if line.strip()][-6:]) or f"exit code {code}"
    if "No space" in errors:
        return GitError(f"git {command}: {detail}", "free some disk space")
    unexplained = "unable to write file" in errors  # a checkout does not say why
    return GitError(f"git {command}: {detail}", "see whether the disk is full" if unexplained else None)


class Git:
    """Git aimed at one explicit place. It never falls back to the current directory's repository."""

    def __init__(self, location: list[str], env: Mapping[str, str] | None = None, seconds: float | None = None) -> None:
        self._location = location
        self._seconds = seconds
        self._env = dict(env or {})
        self._env.pop("GIT_CONFIG", None)  # with it `git config` would show other settings than the rest of git obeys

    @classmethod
    def discover(cls, folder: str | Path, env: Mapping[str, str] | None = None) -> Self:
        """Whichever repository holds `folder`. For reading only."""
        return cls(["-C", os.path.abspath(folder)], env)

    @classmethod
    def repository(cls, git_dir: str | Path, env: Mapping[str, str] | None = None) -> Self:
        """Refs, objects and the list of worktrees; no files."""
        return cls(["-C", str(git_dir), f"--git-dir={git_dir}"], env)

    @classmethod
    def checkout(cls, path: Path, git_dir: Path, env: Mapping[str, str] | None = None) -> Self:
        return cls(["-C", str(path), f"--git-dir={git_dir}", f"--work-tree={path}"], env)

    def with_env(self, **more: str) -> Self:
        return type(self)(self._location, self._env | more, self._seconds)

    def with_settings(self, *settings: str) -> Self:
        """Each `name=value` goes on top of those that the caller's own `git -c` has passed down."""
        options = [word for setting in settings for word in ("-c", setting)]
        return type(self)([*self._location, *options], self._env, self._seconds)

    def within(self, seconds: float) -> Self:
        """Each command is killed after that long."""
        return type(self)(self._location, self._env, seconds)

    def attempt(self, *arguments: str, stdin: bytes | None = None) -> tuple[int, bytes, str]:
        """The exit code, stdout and stderr."""
        if stdin is None:
            return self._execute(arguments, None)
        with tempfile.TemporaryFile() as file:
            file.write(stdin)
            file.seek(0)
            return self._execute(arguments, file)

    def _execute(self, arguments: tuple[str, ...], stdin: object) -> tuple[int, bytes, str]:
        result = gitpython.Git("/").execute(  # type: ignore[call-overload]
            # Without optional locks a read never takes the index lock from under an agent.
            ["git", "--no-optional-locks", *self._location, *arguments],
            istream=stdin,
            env=self._env,
            kill_after_timeout=self._seconds,
            with_extended_output=True,
            with_exceptions=False,
            stdout_as_string=False,
            strip_newline_in_stdout=False,
        )
        return cast(tuple[int, bytes, str], result)

    def raw(self, *arguments: str, stdin: bytes | None = None) -> bytes:
        code, output, errors = self.attempt(*arguments, stdin=stdin)
        if code:
            raise _failure(arguments[0], code, errors)
        return output

    def run(self, *arguments: str, stdin: bytes | None = None) -> str:
        return os.fsdecode(self.raw(*arguments, stdin=stdin)).removesuffix("\n")

    def records(self, *arguments: str) -> list[str]:
        """The output of a command that was given `-z`."""
        return os.fsdecode(self.raw(*arguments)).split("\0")[:-1]

    def feed(self, *arguments: str, paths: Iterable[str]) -> None:
        """Run a command that reads NUL-separated paths."""
        if listed := b"".join(os.fsencode(path) + b"\0" for path in paths):
            self.raw(*arguments, "-z", "--stdin", stdin=listed)

    def answer(self, *arguments: str) -> str | None:
        """For commands where exit code 1 means no. A failure to look still raises."""
        code, output, errors = self.attempt(*arguments)
        if code not in (0, 1):
            raise _failure(arguments[0], code, errors)
        return None if code else os.fsdecode(output).removesuffix("\n")

    def settings(self) -> dict[str, str]:
        """The last value of each, by its name as git lists it."""
        return dict(entry.partition("\n")[::2] for entry in self.records("config", "-z", "--list"))

    def commit_of(self, revision: str) -> str | None:
        return self.answer("rev-parse", "--quiet", "--verify", "--end-of-options", f"{revision}^{{commit}}")

    def tree_of(self, commit: str) -> str:
        return self.run("rev-parse", f"{commit}^{{tree}}")

    def write_files(self, content: str) -> None:
        """Make the index and the tracked files those of that commit or tree, whatever they hold now."""
        self.run("read-tree", "-u", "--reset", "--no-recurse-submodules", content)

    def commit_tree(self, tree: str, parents: Iterable[str], message: str) -> str:
        options = [word for parent in dict.fromkeys(parents) for word in ("-p", parent)]
        return self.run("commit-tree", *options, tree, stdin=os.fsencode(message) + b"\n")

    def is_ancestor(self, commit: str, descendant: str) -> bool:
        return self.answer("merge-base", "--is-ancestor", commit, descendant) is not None

    def worktree_heads(self) -> dict[str, str]:
        records = [record.partition(" ") for record in self.records("worktree", "list", "--porcelain", "-z")]
        return {
            path: head for (key, _, path), (then, _, head) in pairwise(records) if (key, then) == ("worktree", "HEAD")
        }

    def worktrees(self) -> dict[str, str | None]:
        """The path of each worktree, with the ref that it has checked out."""
        found: dict[str, str | None] = {}
        for record in self.records("worktree", "list", "--porcelain", "-z"):
            key, _, value = record.partition(" ")
            if key == "worktree":
                found[value] = None
            elif key == "branch":
                found[next(reversed(found))] = value
        return found


@cache
def require_git() -> str:
    return require_version("git", Git([]).run("version"))
