"""Finding a built-in agent by its name. Each is loaded only when it is used."""

from functools import cache
from importlib import import_module

from ecc_orch.agents.base import Agent

# The class of each, in the module of that name.
AGENTS = {
    "claude": "Claude",
    "codex": "Codex",
    "gemini": "Gemini",
    "opencode": "OpenCode",
}
ALIASES = {"claude-code": "claude"}


@cache
def agent_named(name: str) -> Agent:
    agent: Agent = getattr(import_module(f"ecc_orch.agents.{name}"), AGENTS[name])()
    return agent
