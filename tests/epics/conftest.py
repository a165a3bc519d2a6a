import pytest

from tests.support.github_server import GitHubServer


@pytest.fixture
def hub(world):
    with GitHubServer() as server:
        world.env |= server.env
        server.bare = world.root / "origin.git"
        world.git("clone", "-q", "--bare", world.repo, server.bare)
        world.git("remote", "add", "origin", f"git@github.com:{server.repo}.git")
        world.git("config", f"url.{server.bare}.insteadOf", f"git@github.com:{server.repo}.git")
        yield server
