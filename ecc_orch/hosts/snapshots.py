"""A worktree as one commit: its files are the tree, and its HEAD is the parent."""

import re

from ecc_orch.landing import in_memory
from ecc_orch.masking import Mask
from ecc_orch.redaction import redact_all
from ecc_orch.system.git import Git
from ecc_orch.worktrees import seeds
from ecc_orch.worktrees.manifest import progress_refs
from ecc_orch.worktrees.ownership import Worktree
from ecc_orch.worktrees.snapshot import current_tree, scratch_index, stage_everything

_NAMED_LIKE_A_SECRET = re.compile(
    r"(^|/)(\.env(\.(?!example$|sample$|template$)[^/]*)?|\.netrc|id_(rsa|dsa|ecdsa|ed25519)|[^/]*\.(p12|pfx|jks))$",
    re.IGNORECASE,
)


class Packer:
    """It remembers what it has scanned."""

    def __init__(self, tree: Worktree) -> None:
        self._tree = tree
        self._verdicts: dict[tuple[str, str], bool] = {}

    def pack(self, largest: int | None = None) -> tuple[str, dict[str, bool]]:
        """Also the files that were left out for their secrets, and whether each is tracked."""
        tree, admin = self._tree, self._tree.confirmed_admin()
        head = tree.git(admin).run("rev-parse", "HEAD")
        not_work = seeds.NotWork(seeds.recorded(tree))
        with scratch_index(tree.git(admin), admin) as scratch:
            stage_everything(scratch, tree.path, not_work, largest)
            seeds.unstage(scratch, head, not_work)
            withheld = self._with_secrets(scratch, head)
            seeds.unstage(scratch, head, withheld)
            return in_memory.provisional_commit(scratch, scratch.run("write-tree"), [head]), withheld

    def _with_secrets(self, git: Git, head: str) -> dict[str, bool]:
        fields = git.records("diff-index", "--cached", "-z", "--no-renames", "--diff-filter=d", head)
        found, known, self._verdicts = {}, self._verdicts, {}
        for change, path in zip(fields[::2], fields[1::2], strict=True):
            _, mode, old, new, status = change.split()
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
    return f"git read-tree -u --reset {snapshot} && git reset --quiet"


def lay_down(tree: Worktree, snapshot: str, last: str) -> str | None:
    """Make a worktree that held `last` hold `snapshot`. If somebody has changed it, returns the ref that saves that."""
    admin, branch = tree.confirmed_admin(), f"refs/heads/{tree.worker.branch}"
    git, saved_as = tree.git(admin), None
    found = in_memory.provisional_commit(git, current_tree(git, admin, tree.path), [git.run("rev-parse", "HEAD")])
    if found not in (last, snapshot):
        git.run("update-ref", saved_as := f"{progress_refs(tree.worker)}/set-aside-{found[:8]}", found)
    with scratch_index(git, admin) as scratch:
        scratch.run("read-tree", "--reset", last)
        scratch.run("read-tree", "-u", "--reset", snapshot)
    git.run("update-ref", "-m", "ecc: work from its host", branch, f"{snapshot}^")
    git.run("symbolic-ref", "HEAD", branch)
    git.run("reset", "--quiet")
    return saved_as
