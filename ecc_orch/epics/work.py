"""An epic's combined work: its branch, and the commit that validation and review are about."""

from ecc_orch.conversations.place import place_of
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
    return here or github.branch_head(checked_branch(branch))


def remote_of(git: Git, repo: str) -> str:
    names = git.run("remote").split()
    urls = {name: git.answer("config", f"remote.{name}.url") or "" for name in names}
    return next((name for name, url in urls.items() if (split_remote(url)[1] or "").lower() == repo.lower()), "origin")


def have_commit(git: Git, repo: str, branch: str | None, commit: str) -> None:
    if not git.commit_of(commit):
        git.run("fetch", "--quiet", "--no-tags", "--", remote_of(git, repo), f"refs/heads/{branch}")


def start_of(github: GitHub, epic: Epic, branch: str, base: str | None) -> str:
    """Where the branch is, or would be made. One that is on GitHub already, as after a take-over, is carried on."""
    git = require_checkout("run an epic")
    given = git.commit_of(base or "HEAD")
    if base and not given:
        raise EccError(f'there is no commit "{base}" to start {branch} from', "correct --base")
    if here := git.commit_of(f"refs/heads/{branch}"):
        return here
    if not (start := github.branch_head(branch) or given):
        raise EccError(f"there is no commit to start {branch} from", "make a first commit")
    require_landed_work(github, git, epic, branch, start)
    return start


def require_landed_work(github: GitHub, git: Git, epic: Epic, branch: str, commit: str) -> None:
    """Ticks are on GitHub at once, but their work only once it is pushed. A branch that is here is trusted."""
    if git.commit_of(f"refs/heads/{branch}") or (github.read_only and not git.commit_of(commit)):
        return
    have_commit(git, epic.repo, branch, commit)
    if (landed := epic.state.ecc.landed_commit) and not _holds(git, commit, landed):
        raise EccError(
            f"#{epic.number} has ticked tasks, but their work on {epic.state.branch} is neither here nor on GitHub",
            f"have whoever ran them push it. If that work is lost, untick them and make {branch} with `git branch`",
        )


def is_unpushed(github: GitHub, epic: Epic) -> bool:
    git, branch = checkout(), epic.state.branch
    if not (git and branch and (here := git.commit_of(f"refs/heads/{branch}"))):
        return False
    tips = map(github.branch_head, (branch, github.default_branch))
    return not any(tip and _holds(git, tip, here) for tip in tips)


def _holds(git: Git, tip: str, commit: str) -> bool:
    known, wanted = git.commit_of(tip), git.commit_of(commit)
    return bool(known and wanted and git.is_ancestor(wanted, known))


def push(git: Git, remote: str, commit: str, branch: str) -> None:
    """That very commit, wherever the branch has got to since. Never forced."""
    try:
        git.run("push", "--quiet", "--no-follow-tags", "--", remote, f"{commit}:refs/heads/{branch}")
    except GitError as error:
        raise error.about(f"cannot push {branch} to {remote}") from error
