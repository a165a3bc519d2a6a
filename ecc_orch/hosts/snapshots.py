"""A worktree as one commit: its files are the tree, and its HEAD is the parent.

If HEAD has left the worker's branch, as in a rebase, that is a second parent.
"""

import re

from ecc_orch.landing import in_memory
from ecc_orch.masking import Mask
from ecc_orch.redaction import redact_all
from ecc_orch.system.git import Git
from ecc_orch.worktrees import seeds
from ecc_orch.worktrees.manifest import progress_refs
from ecc_orch.worktrees.ownership import Worktree
from ecc_orch.worktrees.snapshot import current_tree, scratch_index, stage, stage_everything

_NAMED_LIKE_A_SECRET = re.compile(
    r"(^|/)(\.env(\.(?!example$|sample$|template$)[^/]*)?|\.netrc|id_(rsa|dsa|ecdsa|ed25519)|[^/]*\.(p12|pfx|jks))$",
    re.IGNORECASE,
)


def _snapshot(tree: Worktree, content: str, head: str) -> str:
    tip = tree.repository.commit_of(f"refs/heads/{tree.worker.branch}") or head
    left_behind = [] if tip == head or tree.repository.is_ancestor(tip, head) else [tip]
    return in_memory.provisional_commit(tree.repository, content, [head, *left_behind])


def unpackable(tree: Worktree) -> list[str]:
    """Work that no snapshot holds."""
    git = tree.git(tree.confirmed_admin())
    nested = [path for path in git.records("ls-files", "-z", "--others", "--exclude-standard") if path.endswith("/")]
    return nested + (["a stash"] if f" {tree.worker.branch}: " in git.run("stash", "list") else [])


class Packer:
    """It remembers what it has scanned."""

    def __init__(self, tree: Worktree) -> None:
        self._tree = tree
        self._verdicts: dict[tuple[str, str], bool] = {}

    def pack(self, largest: int | None = None) -> tuple[str, dict[str, bool]]:
        """Also the files that were left out for their secrets, and whether each is tracked, or was."""
        tree, admin = self._tree, self._tree.confirmed_admin()
        head = tree.git(admin).run("rev-parse", "HEAD")
        not_work = seeds.NotWork(seeds.recorded(tree))
        with scratch_index(tree.git(admin), admin) as scratch:
            stage_everything(scratch, tree.path, not_work, largest)
            seeds.unstage(scratch, head, not_work)
            withheld = self.with_secrets(head, scratch.run("write-tree"))
            seeds.unstage(scratch, head, withheld)
            return _snapshot(tree, scratch.run("write-tree"), head), withheld

    def with_secrets(self, before: str, after: str) -> dict[str, bool]:
        git = self._tree.repository
        fields = iter(git.records("diff-tree", "-r", "-z", "-M", "--diff-filter=d", before, after))
        found, known, self._verdicts = {}, self._verdicts, {}
        for change in fields:
            _, mode, old, new, status = change.split()
            path = [next(fields) for _ in range(2 if status[0] == "R" else 1)][-1]
            if mode == "160000":
                continue
            if (old, new) not in known:
                known[old, new] = self._adds_a_secret(git, None if status == "A" else old, new)
            self._verdicts[old, new] = known[old, new]
            if known[old, new] or (status == "A" and _NAMED_LIKE_A_SECRET.search(path)):
                found[path] = status != "A"
        return found

    def _adds_a_secret(self, git: Git, old: str | None, new: str) -> bool:
        """What was committed already, such as a key in a test, is not this worker's doing."""
        before, after = (
            git.raw("cat-file", "blob", blob).decode(errors="replace") if blob else "" for blob in (old, new)
        )
        committed = set(before.splitlines())
        added = "\n".join(line for line in after.splitlines() if line not in committed)
        return redact_all([added], Mask(self._tree.worker).secret_values) != [added]


def unpacking_command(snapshot: str) -> str:
    """For a fresh worktree at its parent."""
    added = f"git diff-tree -r -z --name-only --diff-filter=A HEAD {snapshot}"
    keep_forced = f"{added} | git check-ignore -z --stdin | git update-index --add -z --stdin"
    return f"git read-tree -u --reset {snapshot} && git reset --quiet && {keep_forced}"


def lay_down(tree: Worktree, snapshot: str, last: str) -> str | None:
    """Make a worktree that held `last` hold `snapshot`. If somebody has changed it, returns the ref that saves that."""
    admin, branch = tree.confirmed_admin(), f"refs/heads/{tree.worker.branch}"
    git, saved_as = tree.git(admin), None
    found = _snapshot(tree, current_tree(git, admin, tree.path), git.run("rev-parse", "HEAD"))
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
