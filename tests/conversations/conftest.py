import pytest

from tests.support.chats import warm
from tests.support.world import World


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
