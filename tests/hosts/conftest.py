import shutil

import pytest

from tests.support.fleet import Fleet


@pytest.fixture
def fleet(world, rules):
    if not shutil.which("temporal"):
        pytest.skip("temporal is not installed")
    with Fleet(world, rules=rules) as made:
        yield made
        for host in made.hosts.values():
            print(host.name, host.log.read_text() if host.log.exists() else "")
            assert not host.log.exists() or "Traceback" not in host.log.read_text()
        log = world.state / "supervisor.log"
        assert not log.exists() or "Traceback" not in log.read_text()
