"""Each agent's conversations: what is in one, and how to put a stored one back where the agent finds it."""

from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ecc_orch.conversations.formats.base import Format

TITLES = {"claude": "Claude Code", "codex": "Codex", "gemini": "Gemini CLI", "opencode": "OpenCode"}  # as Entire's


@cache
def format_of(agent: str) -> "Format":
    """Raises KeyError for an agent that is not in `TITLES`."""
    if agent not in TITLES:
        raise KeyError(agent)
    found: Format = import_module(f"{__name__}.{agent}").FORMAT
    return found
