import pytest

from tests.mcp_server.fleet import AGENT, connected
from tests.support.serving import Served


@pytest.fixture
def agent(world):
    world.script("obedient", AGENT)
    world.configure('[agents.obedient]\ncommand = "obedient"\n')
    world.write(world.repo / ".ecc.toml", 'agent = "obedient"\n')
    world.git("add", ".")
    world.git("commit", "-qm", "Choose the agent")


@pytest.fixture
def fleet(world, agent):
    with Served(world, "mcp") as server, connected(f"{server.url}/mcp") as client:
        yield client.open(world.repo)
