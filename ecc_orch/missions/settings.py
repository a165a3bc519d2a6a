"""DevFleet's variables, and how a mission's worker is set up."""

import os
import re
from pathlib import Path
from typing import Any

from ecc_orch.plans.plan import Loaded
from ecc_state.errors import EccError
from ecc_state.records import Spec

# Whatever .ecc.toml says: nobody sits at a mission's pane, and it is over only once it has landed.
FIXED: dict[str, Any] = {"mode": "headless", "tries": 1, "autoDown": True}
_PLACES = 3
_TURNS = "--max-turns="


def places() -> int:
    given = os.environ.get("DEVFLEET_MAX_AGENTS", "").strip() or str(_PLACES)
    if not re.fullmatch(r"[1-9][0-9]{0,5}", given):
        raise EccError(f'DEVFLEET_MAX_AGENTS is "{given}"', "set it to a whole number, 1 or more")
    return int(given)


def projects_folder() -> Path:
    return Path(os.path.expanduser(os.environ.get("DEVFLEET_PROJECTS_DIR") or "~/ecc-projects")).resolve()


def checked_model(model: str) -> str | None:
    """It becomes one of the agent's arguments, where it must not pass for a flag."""
    if model and not re.fullmatch(r"\w[\w.:/@\[\]+-]{0,199}", model):
        raise EccError(f'"{model[:200]}" is not the name of a model')
    return model or None


def require_approved(loaded: Loaded) -> None:
    """Only the operator approves: the caller here is an agent."""
    if not loaded.defaults.is_approved():
        path = loaded.defaults.path
        raise EccError(
            f"the commands in {path} are not approved", f"ask the operator to run `ecc approve` in {path.parent}"
        )


def takes_turns(spec: Spec) -> bool:
    return spec.adapter == "claude"


def with_turns(spec: Spec, usual: Spec, max_turns: int | None) -> tuple[str, ...]:
    """The arguments of `spec`, with this dispatch's number of turns, or else the project's own, which `usual` has."""
    if not takes_turns(spec):
        return spec.agent_args
    turns = [f"{_TURNS}{max_turns}"] if max_turns else [word for word in usual.agent_args if word.startswith(_TURNS)]
    return (*(word for word in spec.agent_args if not word.startswith(_TURNS)), *turns)
