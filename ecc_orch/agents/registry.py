"""Finding an agent by its name."""

from ecc_orch.agents.base import Agent
from ecc_orch.agents.claude import Claude
from ecc_orch.documents import suggest
from ecc_state.errors import EccError

AGENTS: dict[str, Agent] = {agent.name: agent for agent in (Claude(),)}
_ALIASES = {"claude-code": "claude"}


def agent_named(name: str) -> Agent:
    if agent := AGENTS.get(_ALIASES.get(name, name)):
        return agent
    raise EccError(f'there is no agent named "{name}"', suggest(name, AGENTS))
