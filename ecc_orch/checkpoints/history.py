"""From a branch, a commit or a line of a file to its checkpoints, and back."""

import os
import re
from pathlib import Path

from ecc_orch.checkpoints import links
from ecc_orch.conversations.place import Place
from ecc_orch.system.git import Git, GitError
from ecc_state.errors import EccError

_MOST_COMMITS = "--max-count=100000"


def checkout_of(place: Place) -> Git:
    return Git.checkout(Path(place.worktree), Path(place.admin))


def default_branch(git: Git) -> str | None:
    remote_head = git.answer("symbolic-ref", "--quiet", "refs/remotes/origin/HEAD")
    names = [*([remote_head.removeprefix("refs/remotes/origin/")] if remote_head else []), "main", "master"]
    refs = (f"{where}/{name}" for name in names for where in ("refs/heads", "refs/remotes/origin"))
    return next((ref for ref in refs if git.commit_of(ref)), None)


def base_of(git: Git, branch: str) -> list[str]:
    """What a branch's own commits are not in: the default branch, here and on origin. That one has no base."""
    name = re.sub("^refs/(heads|remotes/origin)/", "", default_branch(git) or branch)
    refs = (f"refs/heads/{name}", f"refs/remotes/origin/{name}")
    return [] if branch.removeprefix("origin/") == name else [ref for ref in refs if git.commit_of(ref)]


def own_commits(git: Git, branch: str, tip: str) -> dict[str, list[str]]:
    """Newest first, with their checkpoints. Merges that name none are left out."""
    commits = links.of_commits(git.run, _MOST_COMMITS, "--topo-order", tip, "--not", *base_of(git, branch))
    merges = set(git.run("rev-list", _MOST_COMMITS, "--merges", tip, "--not", *base_of(git, branch), "--").split())
    return {commit: ids for commit, ids in commits.items() if ids or commit not in merges}


def require_commit(git: Git, revision: str) -> str:
    if commit := git.commit_of(revision):
        return commit
    raise EccError(f'there is no branch or commit "{revision}"', "see `git log --all`")


def every_branch(git: Git) -> list[str]:
    """And every tag, as arguments for `git log`. Entire's own branches hold no code."""
    head = ["HEAD"] if git.commit_of("HEAD") else []
    return ["--exclude=entire/*", "--branches", "--exclude=*/entire/*", "--remotes", "--tags", *head]


def commits_naming(git: Git, checkpoint: str, only: str | None) -> list[dict[str, str]]:
    """On any branch or tag, unless the commit is known."""
    shape = ("log", "--no-show-signature", "-z", "--format=%H %s")
    naming = f"--grep=^[[:space:]]*{links.TRAILER}: *{checkpoint}"
    found = [] if only else git.records(*shape, "-i", naming, *every_branch(git), "--")
    if aside := [only] if only else [commit for commit, id in links.side_links(git.run) if id == checkpoint]:
        found += git.records(*shape, "--no-walk", "--ignore-missing", *aside, "--")
    return [dict(zip(("commit", "subject"), entry.split(" ", 1), strict=True)) for entry in dict.fromkeys(found)]


def blamed(git: Git, path: str, line: int) -> str:
    """The commit that last changed a line, followed through moves within and between files."""
    try:
        blame = git.run("blame", "--porcelain", "-M", "-C", f"-L{line},{line}", "--", os.path.abspath(path))
    except GitError as error:
        hint = "for a file of a submodule, run this inside the submodule" if "no such path" in error.message else None
        raise EccError(f"cannot trace {path}:{line}: {error.message}", hint) from error
    commit = blame.partition(" ")[0]
    if not commit.strip("0"):
        raise EccError(f"{path}:{line} is not committed yet", "`ecc session current` shows the session at work here")
    return commit
