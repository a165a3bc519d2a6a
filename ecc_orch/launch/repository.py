"""What a launch needs to know about the repository."""

import shutil
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from ecc_orch.launch.order import Order
from ecc_orch.system.git import Git, GitError, require_git
from ecc_state.errors import EccError
from ecc_state.files import size_on_disk


class Repository(Struct, frozen=True):
    root: Path
    git_dir: Path
    base: str
    target: str | None
    branches: set[str]  # those named like ours, in lower case, since a disk may ignore case
    worktrees: set[str]


def inspect_repository(order: Order) -> Repository:
    require_git()
    folder = Path(order.folder, Path(order.plan.repo_root).expanduser())
    git = Git.discover(folder, order.env)
    try:
        places = git.run("rev-parse", "--path-format=absolute", "--show-toplevel", "--git-common-dir").split("\n")
    except GitError as error:
        hint = 'run ecc inside a git checkout, or set "repoRoot" in the plan'
        raise EccError(f"cannot launch from {folder}: {error.message}", hint) from error
    if len(places) != 2:
        raise EccError(f"cannot launch from {folder}: its path holds a line break", "rename that folder")
    base_ref = order.plan.base_ref or "HEAD"
    base = git.commit_of(base_ref)
    if base is None and base_ref == "HEAD":
        raise EccError(f"cannot launch from {places[0]}: it has no commits yet", "make a first commit")
    if base is None:
        raise EccError(
            f'cannot find the base ref "{base_ref}" in {places[0]}', 'fetch it, or correct "baseRef" or --base'
        )
    target = git.run("rev-parse", "--verify", "--quiet", "--symbolic-full-name", "--end-of-options", base_ref)
    listed = git.run(
        "for-each-ref", "--format=%(refname:strip=2)", "refs/heads/orchestrator-*", "refs/heads/orchestrator-*/**"
    )
    branches = {name.partition("/")[0].lower() for name in listed.splitlines()}
    root, git_dir = map(Path, places)
    worktrees = set()
    for link in git_dir.glob("worktrees/*/gitdir"):
        with suppress(FileNotFoundError):  # it has just been torn down
            worktrees.add(link.read_bytes().decode(errors="replace").strip().removesuffix("/.git"))
    return Repository(root, git_dir, base, target if target.startswith("refs/") else None, branches, worktrees)


def require_space(repository: Repository, folder: Path, copies: int) -> None:
    free = shutil.disk_usage(folder).free
    if free > copies * 2**30:
        return  # measuring the tree would only slow the launch down
    entries = Git.repository(repository.git_dir).records(
        "ls-tree", "-r", "-z", "--format=%(objectsize)", repository.base
    )
    needed = copies * sum(size_on_disk(int(size)) for size in entries if size.isdigit())
    if needed > free:
        raise EccError(
            f"cannot create {copies} worktrees in {folder}: they need {needed / 2**20:.0f} MB, "
            f"and {free / 2**20:.0f} MB is free",
            'free some disk space, or set "worktreeRoot" in the plan',
        )
