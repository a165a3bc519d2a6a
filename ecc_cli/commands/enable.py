"""`ecc enable`."""

from ecc_cli.output import JsonFlag, print_json, print_lines
from ecc_orch.checkpoints.enabling import enable
from ecc_orch.checkpoints.stores import BRANCH, REFS, Stores
from ecc_orch.conversations.lookup import require_place


def command(as_json: JsonFlag = False) -> None:
    """Track the agents that run in this repository, and link each commit to the conversation behind it.

    It holds for every worktree of this clone. Checkpoints stay here until `ecc checkpoint push`.

    \b
    Examples:
      ecc enable
      claude    # work and commit as usual
      ecc checkpoint show HEAD
    """
    place = require_place()
    on_branch = Stores(place.git_dir).prefers_branch(place.worktree)
    hooks = enable(place)
    if as_json:
        print_json({"enabled": True, "hooks": str(hooks), "store": "git-branch" if on_branch else "git-refs"})
        return
    where = f"the branch {BRANCH.removeprefix('refs/heads/')}, which `git push --all` also sends" if on_branch else REFS
    print_lines([f"Enabled in {place.worktree}.", f"Hooks: {hooks}", f"Checkpoints go to {where}."])
