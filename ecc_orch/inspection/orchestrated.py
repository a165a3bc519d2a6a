"""The `dmux-tmux` adapter."""

import os

from ecc_orch.supervisor.client import freshen
from ecc_orch.views.orchestration import inspect_target
from ecc_state.errors import EccError
from ecc_state.store import Row, Store


def inspect(target: str) -> Row:
    """A name that nothing is known about gives a `missing` session."""
    with Store.open() as store:
        freshen(store)
        return inspect_target(store, target)


def inspect_existing(target: str) -> Row:
    """For a target that no adapter was asked for: it must be a plan, or a session that left some trace."""
    is_plan = target.endswith((".json", ".toml"))
    if is_plan or not os.path.isfile(target):
        found = inspect(target)
        if is_plan or found["workers"] or os.path.isdir(os.path.join(".claude/orchestration", target)):
            return found
    raise EccError(
        f'"{target}" is not a session, a plan or any other target', "`ecc session-inspect --help` lists the targets"
    )
