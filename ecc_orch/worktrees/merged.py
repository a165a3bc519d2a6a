"""Whether work has landed: by a merge, or by a squash, whoever made it."""

from ecc_orch.landing import in_memory
from ecc_orch.system.git import Git
from ecc_orch.worktrees.ownership import Worktree

_SQUASH_CANDIDATES = 500


def is_merged(tree: Worktree, commit: str) -> bool:
    """Whether the worker's target, or a branch that it was merged into, has this commit's work."""
    git, worker = tree.repository, tree.worker
    if worker.pipeline and worker.pipeline.reviewed_from and commit == worker.base:
        return True  # a review has no work of its own
    if target := worker.target and git.commit_of(worker.target):
        return is_in(tree, commit, target, anywhere=True)
    holders = git.run("for-each-ref", "--format=%(refname)", "--contains", commit, "refs/heads", "refs/tags").split()
    return any(not ref.startswith("refs/heads/orchestrator-") for ref in holders) or _landed(tree, commit, None)


def is_in(tree: Worktree, commit: str, target: str, *, anywhere: bool = False) -> bool:
    """`anywhere` also counts the other branches that `ecc merge` has put it on."""
    git = tree.repository
    return (
        git.is_ancestor(commit, target)
        or _landed(tree, commit, None if anywhere else target)
        or _squashed(git, commit, target)
    )


def _landed(tree: Worktree, commit: str, target: str | None) -> bool:
    git = tree.repository
    for landing in reversed(tree.worker.landings):
        tip = target or git.commit_of(landing.into)
        held = tip and in_memory.held(git, tip, [landing]) and git.commit_of(landing.tip)
        if held and (git.is_ancestor(commit, landing.tip) or git.tree_of(commit) == git.tree_of(landing.tip)):
            return True
    return False


def _squashed(git: Git, commit: str, target: str) -> bool:
    """Some commit of the target is exactly what merging this one at that point would have given."""
    base = git.answer("merge-base", commit, target)
    if base is None or base == target:
        return False
    paths = git.records("diff-tree", "-r", "-z", "--name-only", base, commit)
    if not paths:
        return False  # its commits cancel out, and they themselves are nowhere else
    # A squash has to touch each of its files, so any one of them finds the candidates.
    options = ("--first-parent", "--format=%H %T", "--no-patch", "--no-show-signature", f"-{_SQUASH_CANDIDATES}")
    log = git.with_env(GIT_LITERAL_PATHSPECS="1").run(
        "log", *options, "--min-parents=1", f"{base}..{target}", "--", paths[0]
    )
    candidates = [line.split() for line in log.splitlines()]
    merges = in_memory.merge_all(git, [(f"{candidate}^", commit) for candidate, _ in candidates])
    return any(merge.clean and merge.tree == tree for merge, (_, tree) in zip(merges, candidates, strict=True))
