import sys

import pytest
from hypothesis import settings

from tests.support.claude import set_up as set_up_claude
from tests.support.model_server import ModelServer
from tests.support.world import World

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _scratch_state(tmp_path, monkeypatch):
    """Code called inside the test's own process must not find the real home either."""
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    monkeypatch.setenv("ECC_HOME", str(tmp_path / "state"))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    monkeypatch.delenv("CLAUDE_CONFIG_DIR", raising=False)


@pytest.fixture(scope="session")
def rules():
    with World() as made:
        made.run(sys.executable, "-c", "from ecc_orch.redaction import redact; redact('warm')")
        yield made.state / "redaction-rules"


@pytest.fixture
def empty_world():
    with World() as made:
        yield made


@pytest.fixture
def world(empty_world):
    empty_world.make_repo()
    return empty_world


@pytest.fixture
def model():
    with ModelServer() as server:
        yield server


@pytest.fixture
def claude(world, model):
    set_up_claude(world, model)
