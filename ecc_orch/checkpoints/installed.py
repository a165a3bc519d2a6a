"""Whether git runs ecc's hooks in a worktree. Another tool may have replaced them, or pointed git elsewhere."""

from pathlib import Path

from ecc_orch.conversations.place import Place
from ecc_orch.system import quick_git

MARK = "# Written by `ecc enable`; `ecc disable` removes it."
# Each runs Python only if this shell test passes.
HOOKS = {
    "prepare-commit-msg": ":",
    "commit-msg": '[ "$GIT_EDITOR" != : ] && [ -e "$admin/ecc/proposal.json" ]',
    "post-commit": '[ -e "$admin/ecc/proposal.json" ]',
}


def hooks_in_force(place: Place) -> Path:
    where = ("-C", place.worktree, f"--git-dir={place.admin}")
    return Path(place.worktree, quick_git.output(*where, "rev-parse", "--git-path", "hooks"))


def is_ours(hook: Path) -> bool:
    return hook.is_file() and MARK.encode() in hook.read_bytes()[:200]


def hooks_run(place: Place) -> bool:
    folder = hooks_in_force(place)
    # pre-commit keeps a hook that it finds under this name, and goes on running it.
    return all(is_ours(folder / name) or is_ours(folder / f"{name}.legacy") for name in HOOKS)
