"""The links that a commit takes over from those that it replaces. Git's hooks load this, so it is light."""

import os
from contextlib import suppress

from ecc_orch.checkpoints import links
from ecc_orch.conversations.place import Place
from ecc_orch.system.quick_git import output as git

_FOLDING = ("f", "fixup", "s", "squash")
_PICKING = ("p", "pick", "r", "reword", "e", "edit", *_FOLDING)
_MOST_SQUASHED = "--max-count=1000"


def of_replayed(place: Place, source: str) -> list[str] | None:
    """None unless the commit only replays, joins or undoes others, in which case it has no new work to link."""
    if done := _text(f"{place.admin}/rebase-merge/done").splitlines():
        command, *words = done[-1].split() or [""]
        if command not in _PICKING:
            return []
        picked = next(word for word in words if not word.startswith("-"))
        return _of("--no-walk=unsorted", picked, *(["HEAD"] if command in _FOLDING else []))
    if squashed := _text(f"{place.admin}/SQUASH_MSG"):
        commits = [line.split()[1] for line in squashed.splitlines() if line.startswith("commit ")]
        return _of("--no-walk=unsorted", "--ignore-missing", "--end-of-options", *commits) if commits else []
    if os.path.exists(f"{place.admin}/CHERRY_PICK_HEAD"):
        return _of("-1", "CHERRY_PICK_HEAD")
    undoing = os.path.exists(f"{place.admin}/MERGE_MSG")  # a merge or a revert, whatever its message has become
    return [] if undoing or source == "merge" else None


def is_amending(head_authored_at: str, git_pid: str) -> bool:
    """Git does not tell the hook when `--amend` comes with `-m`. It does hand on the old commit's date."""
    if arguments := _text(f"/proc/{git_pid}/cmdline"):
        return any(word.startswith("--am") and "--amend".startswith(word) for word in arguments.split("\0"))
    return os.environ.get("GIT_AUTHOR_DATE", "").partition(" ")[0] == f"@{head_authored_at}"


def of_amended() -> list[str]:
    return _of("-1", "HEAD")


def of_those_reset(former: str, staged: list[str]) -> list[str]:
    """After `git reset`, the links of the commits that it took back, if what they did is being committed again."""
    undone = links.of_commits(git, _MOST_SQUASHED, f"HEAD..{former}")
    if not any(undone.values()):
        return []
    changed = git("diff", "--name-only", "--no-renames", "-z", "HEAD", former, "--").split("\0")
    since = git("diff", "--cached", "--name-only", "--no-renames", "-z", former, "--").split("\0")
    return links.oldest_first(undone) if set(staged) & set(changed) - set(since) else []


def _of(*revisions: str) -> list[str]:
    return links.oldest_first(links.of_commits(git, *revisions))


def _text(path: str) -> str:
    with suppress(OSError), open(path, "rb") as file:
        return os.fsdecode(file.read())
    return ""
