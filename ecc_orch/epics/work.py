"""An epic's combined work: its branch, and the commit that validation and review are about."""

from ecc_orch.conversations.place import place_of
from ecc_orch.epics import claims
from ecc_orch.epics.epic import Epic
from ecc_orch.github.access import split_remote
from ecc_orch.github.client import GitHub
from ecc_orch.system.git import Git, GitError
from ecc_state.errors import EccError


def checkout() -> Git | None:
    return Git.discover(".") if place_of(".") else None


def require_checkout(why: str) -> Git:
    if git := checkout():
        return git
    raise EccError(f"cannot {why} outside a git checkout", "go to a clone of the repository")


def checked_branch(name: str) -> str:
    """The block's may have been written by anybody."""
    if (
        name.startswith(("-", "refs/"))
        or name == "HEAD"
        or "\0" in name
        or Git([]).attempt("check-ref-format", f"refs/heads/{name}")[0]
    ):
        raise EccError(f'"{name}" cannot be the name of a branch', "name another with `ecc epic claim N --branch NAME`")
    return name


def commit_of(github: GitHub, epic: Epic) -> str | None:
    """The tip of its branch, here or else on GitHub. An epic with no branch is about what is checked out."""
    git, branch = checkout(), epic.state.branch
    if not branch:
        return git.commit_of("HEAD") if git else None
    here = git.commit_of(f"refs/heads/{checked_branch(branch)}") if git else None
    return here or claims.branch_head(github, checked_branch(branch))


def remote_of(git: Git, repo: str) -> str:
    names = git.run("remote").split()
    urls = {name: git.answer("config", f"remote.{name}.url") or "" for name in names}
    return next((name for name, url in urls.items() if (split_remote(url)[1] or "").lower() == repo.lower()), "origin")


def have_commit(git: Git, epic: Epic, commit: str) -> None:
    if not git.commit_of(commit):
        git.run("fetch", "--quiet", "--no-tags", "--", remote_of(git, epic.repo), f"refs/heads/{epic.state.branch}")


def push(git: Git, remote: str, commit: str, branch: str) -> None:
    """That very commit, wherever the branch has got to since. Never forced."""
    try:
        git.run("push", "--quiet", "--no-follow-tags", "--", remote, f"{commit}:refs/heads/{branch}")
    except GitError as error:
        raise error.about(f"cannot push {branch} to {remote}") from error
