"""The links that a commit takes over from those that it replaces. Git's hooks load this, so it is light."""

import os
from contextlib import suppress

from ecc_orch.checkpoints import links
from ecc_orch.conversations.place import Place
from ecc_orch.system.quick_git import output as git

_FOLDING = ("f", "fixup", "s", "squash")
_PICKING = ("p", "pick", "r", "reword", "e", "edit", *_FOLDING)
_PLAIN_PATCH = ("--unified=0", "--no-color", "--no-ext-diff", "--no-textconv", "--no-renames")
_ALIKE = 0.5


def inherited(place: Place, git_pid: str) -> tuple[list[str], bool]:
    """Those links, and whether the commit may hold new work too. A pick that applied cleanly, or a merge, cannot."""
    admin = place.admin
    command, *words = (_text(f"{admin}/rebase-merge/done").splitlines() or [""])[-1].split() or [""]
    paused = command in ("e", "edit") and os.path.exists(f"{admin}/rebase-merge/amend")
    if command in _PICKING and not paused:
        picked = next(word for word in words if not word.startswith("-"))
        replaced = _of("--no-walk=unsorted", picked, *(["HEAD"] if command in _FOLDING else []))
        in_conflict = os.path.exists(f"{admin}/rebase-merge/stopped-sha")
        made_already = in_conflict and command not in _FOLDING and not os.path.exists(f"{admin}/MERGE_MSG")
        return [] if made_already else replaced, in_conflict
    if squashed := _text(f"{admin}/SQUASH_MSG"):
        commits = [line.split()[1] for line in squashed.splitlines() if line.startswith("commit ")]
        return _of("--no-walk=unsorted", "--ignore-missing", "--end-of-options", *commits) if commits else [], False
    if os.path.exists(f"{admin}/MERGE_HEAD"):
        return [], False
    if os.path.exists(f"{admin}/MERGE_MSG") and git("rev-parse", "--quiet", "--verify", "CHERRY_PICK_HEAD"):
        return _of("-1", "CHERRY_PICK_HEAD"), False
    return [*(_of("-1", "HEAD") if _is_amending(git_pid) else []), *_of_those_reset()], True


def _is_amending(git_pid: str) -> bool:
    """Git does not tell the hook when `--amend` comes with `-m`."""
    words = _text(f"/proc/{git_pid}/cmdline").split("\0")
    if not words[0]:
        with os.popen(f"ps -o args= -p {int(git_pid)}") as listing:
            words = listing.read().split()
    return any(word.startswith("--am") and "--amend".startswith(word) for word in words)


def _of_those_reset() -> list[str]:
    """Of the commits that a recent `git reset` took back, those whose changes are being committed again."""
    log = git("log", "-20", "--walk-reflogs", "--no-show-signature", "--format=%H %gs", "HEAD", "--").split("\n")
    moves = [line.partition(" ") for line in log]
    pairs = zip(moves, moves[1:], strict=False)  # noqa: RUF007
    left = {before for (after, _, move), (before, _, _) in pairs if move.startswith("reset:") and before != after}
    undone = links.of_commits(git, "--max-count=200", *left, "--not", "HEAD") if left else {}
    if not (undone := {commit: ids for commit, ids in undone.items() if ids}):
        return []
    staged = _changed_lines(git("diff", "--cached", *_PLAIN_PATCH))
    patches = git("log", "--no-walk=unsorted", "--no-show-signature", "--format=%x00%H", *_PLAIN_PATCH, *undone, "--")
    again = {
        patch.split()[0]
        for patch in patches.split("\0")[1:]
        if patch.strip() and _overlap(_changed_lines(patch), staged)
    }
    return links.oldest_first({commit: ids for commit, ids in undone.items() if commit in again})


def _changed_lines(patch: str) -> dict[str, list[str]]:
    """By file. Of a binary file, or one that is empty, the line with its hashes."""
    files = (part.split("\n") for part in f"\n{patch}".split("\ndiff --git ")[1:])
    return {
        lines[0]: [line for line in lines if line[:1] in "+-" and line[1:].strip() and line[:4] not in ("+++ ", "--- ")]
        or [line for line in lines if line.startswith("index ")]
        for lines in files
    }


def _overlap(then: dict[str, list[str]], now: dict[str, list[str]]) -> bool:
    from difflib import SequenceMatcher

    for file in then.keys() & now.keys():
        old, new = ("\n".join(side[file])[:1000] for side in (then, now))
        if (
            len(set(then[file]) & set(now[file])) >= _ALIKE * len(set(then[file]))
            or SequenceMatcher(None, old, new).ratio() > _ALIKE
        ):
            return True
    return False


def _of(*revisions: str) -> list[str]:
    return links.oldest_first(links.of_commits(git, *revisions))


def _text(path: str) -> str:
    with suppress(OSError), open(path, "rb") as file:
        return os.fsdecode(file.read())
    return ""
