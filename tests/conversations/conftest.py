import sys

import pytest

from tests.support.chats import warm
from tests.support.world import World


@pytest.fixture(scope="session")
def rules():
    with World() as made:
        made.run(sys.executable, "-c", "from ecc_orch.redaction import redact; redact('warm')")
        yield made.state / "redaction-rules"


@pytest.fixture
def world(world, rules):
    warm(world, rules)
    return world


@pytest.fixture
def enabled(world):
    world.ecc("enable")
    return world


@pytest.fixture
def elsewhere(rules):
    """Another machine, with no clone yet."""
    with World() as made:
        warm(made, rules)
        yield made
