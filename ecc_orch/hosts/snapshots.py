"""A worktree as one commit: its files are the tree, and its HEAD is the parent.

If HEAD has left the worker's branch, as in a rebase, that is a second parent.
"""

from collections.abc import Sequence

from ecc_orch.hosts.screening import Screen
from ecc_orch.landing import in_memory
from ecc_orch.worktrees import seeds
from ecc_orch.worktrees.manifest import progress_refs
from ecc_orch.worktrees.ownership import Worktree
from ecc_orch.worktrees.snapshot import current_tree, scratch_index, stage, stage_everything
from ecc_state.records import Worker


def _tips(tree: Worktree) -> tuple[str, str]:
    """Its HEAD, and its branch."""
    head = tree.git(tree.confirmed_admin()).run("rev-parse", "HEAD")
    return head, tree.repository.commit_of(f"refs/heads/{tree.worker.branch}") or head


def _snapshot(tree: Worktree, content: str, head: str, tip: str) -> str:
    left_behind = [] if tip == head or tree.repository.is_ancestor(tip, head) else [tip]
    return in_memory.provisional_commit(tree.repository, content, [head, *left_behind])


def unpackable(tree: Worktree) -> list[str]:
    """Work that no snapshot holds."""
    git = tree.git(tree.confirmed_admin())
    nested = [path for path in git.records("ls-files", "-z", "--others", "--exclude-standard") if path.endswith("/")]
    return nested + (["a stash"] if f" {tree.worker.branch}: " in git.run("stash", "list") else [])


class Packer:
    def __init__(self, tree: Worktree, peers: Sequence[Worker] = ()) -> None:
        self._tree, self.screen = tree, Screen(tree, peers)

    def pack(self, largest: int | None = None) -> tuple[str, dict[str, bool]]:
        """Also what was left out for its secrets, and whether each is a tracked file.

        A commit that adds a secret stays, with all that follow it. Their other changes travel as uncommitted ones.
        """
        tree, admin, tips = self._tree, self._tree.confirmed_admin(), _tips(self._tree)
        not_its_own = (tree.worker.base, "--remotes=origin", *filter(None, [tree.worker.target]))
        leaky = list(self.screen.commits(*tips, "--not", *not_its_own))
        head, tip = (self._last_before(leaky, one) for one in tips)
        not_work = seeds.NotWork(seeds.recorded(tree))
        with scratch_index(tree.git(admin), admin) as scratch:
            stage_everything(scratch, tree.path, not_work, largest)
            seeds.unstage(scratch, head, not_work)
            files = self.screen.files(head, scratch.run("write-tree"))
            seeds.unstage(scratch, head, files)
            snapshot = _snapshot(tree, scratch.run("write-tree"), head, tip)
        commits = {f"the commits from {commit[:8]} on": False for commit in leaky[:1]}
        tracked = set(tree.repository.records("ls-tree", "-r", "-z", "--name-only", tips[0]) if files else ())
        return snapshot, commits | {path: path in tracked for path in files}

    def _last_before(self, leaky: list[str], commit: str) -> str:
        git, staying = self._tree.repository, set(leaky)
        for one in leaky:
            staying.update(git.run("rev-list", "--ancestry-path", f"{one}..{commit}").split())
        line = git.run("rev-list", "--first-parent", f"--max-count={len(staying) + 1}", commit).split()
        return next((one for one in line if one not in staying), self._tree.worker.base)


def unpacking_command(snapshot: str) -> str:
    """For a fresh worktree at its parent."""
    added = f"git diff-tree -r -z --name-only --diff-filter=A HEAD {snapshot}"
    keep_forced = f"{added} | git check-ignore -z --stdin | git update-index --add -z --stdin"
    return f"git read-tree -u --reset {snapshot} && git reset --quiet && {keep_forced}"


def lay_down(tree: Worktree, snapshot: str, last: str) -> str | None:
    """Make a worktree that held `last` hold `snapshot`. If somebody has changed it, returns the ref that saves that."""
    admin, branch = tree.confirmed_admin(), f"refs/heads/{tree.worker.branch}"
    git, saved_as = tree.git(admin), None
    found = _snapshot(tree, current_tree(git, admin, tree.path), *_tips(tree))
    if found not in (last, snapshot):
        git.run("update-ref", saved_as := f"{progress_refs(tree.worker)}/set-aside-{found[:8]}", found)
    with scratch_index(git, admin) as scratch:
        scratch.run("read-tree", "--reset", found)
        scratch.run("read-tree", "-u", "--reset", snapshot)
        forced = scratch.records("ls-files", "-z", "--cached", "--ignored", "--exclude-standard")
    head, *left_behind = git.run("rev-parse", f"{snapshot}^@").split()
    git.run("update-ref", "-m", "ecc: work from its host", branch, (left_behind or [head])[0])
    git.run(*(("update-ref", "--no-deref", "HEAD", head) if left_behind else ("symbolic-ref", "HEAD", branch)))
    git.run("reset", "--quiet")
    stage(git, forced)  # or git would ignore them from now on
    return saved_as
