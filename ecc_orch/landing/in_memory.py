"""Merges and commits that touch no index and no file."""

import re
from collections.abc import Iterable, Sequence

from msgspec import Struct

from ecc_orch.system.git import AS_ECC, Git
from ecc_state.records import Landing

# With a fixed time the same content gives the same commit, so results can be remembered by its id.
_PROVISIONAL = AS_ECC | {f"GIT_{role}_DATE": "@4000000000 +0000" for role in ("AUTHOR", "COMMITTER")}


class Merge(Struct, frozen=True):
    tree: str
    clean: bool
    conflicts: list[str]


def merge_all(git: Git, pairs: Sequence[tuple[str, str]]) -> list[Merge]:
    if not pairs:
        return []
    stdin = "".join(f"{ours} {theirs}\n" for ours, theirs in pairs).encode()
    options = ("--write-tree", "--stdin", "-z", "--name-only", "--no-messages", "--allow-unrelated-histories")
    output = git.raw("merge-tree", *options, stdin=stdin).decode(errors="backslashreplace")
    results = (result.split("\0") for result in output.split("\0\0")[:-1])
    return [Merge(tree, status == "1", _real_names(files)) for status, tree, *files in results]


def _real_names(files: list[str]) -> list[str]:
    """Where a file is in a folder's way, git adds the commit's id to its name."""
    return list(dict.fromkeys(re.sub(r"~[0-9a-f]{40,64}$", "", file) for file in files))


def merge(git: Git, ours: str, theirs: str) -> Merge:
    return merge_all(git, [(ours, theirs)])[0]


def commit(git: Git, tree: str, parents: Iterable[str], message: str, *, at: str | None = None) -> str:
    """In the user's name, or in ecc's if git knows none."""
    if git.attempt("var", "GIT_COMMITTER_IDENT")[0]:
        git = git.with_env(**AS_ECC)
    dated = git.with_env(GIT_AUTHOR_DATE=at, GIT_COMMITTER_DATE=at) if at else git
    return dated.commit_tree(tree, parents, message)


def provisional_commit(git: Git, tree: str, parents: Iterable[str]) -> str:
    """One that is only merged with, and never enters anyone's history."""
    return git.with_env(**_PROVISIONAL).commit_tree(tree, parents, "provisional")


def knowing_squashes(git: Git, target: str, landings: Iterable[Landing]) -> str:
    """The target, as if what was squashed into it had been merged. Later work on those branches then merges cleanly."""
    tips = [landing.tip for landing in held(git, target, [landing for landing in landings if landing.squashed])]
    squashed = _rev_list(git, tips, "--no-walk=unsorted")  # those that git has not pruned
    return provisional_commit(git, f"{target}^{{tree}}", [target, *squashed]) if squashed else target


def held(git: Git, target: str, landings: Sequence[Landing]) -> list[Landing]:
    """Those whose commit is in the target, with few runs of git however many there are."""
    present = _rev_list(git, [landing.commit for landing in landings], "--no-walk")
    # Where commits' dates are out of order, this may list too many.
    doubtful = set(_rev_list(git, present, f"^{target}"))
    found = {commit for commit in present if commit not in doubtful or git.is_ancestor(commit, target)}
    return [landing for landing in landings if landing.commit in found]


def _rev_list(git: Git, commits: list[str], how: str) -> list[str]:
    listed = "".join(f"{commit}\n" for commit in commits).encode()
    return git.run("rev-list", "--ignore-missing", how, "--stdin", "--", stdin=listed).split() if commits else []
