"""Jobs that ask GitHub's stand-in, or a Temporal server."""

from scripts.benchmarks.fleets import join_hosts
from scripts.benchmarks.groups.growth.scene import Job, Scene, Series
from scripts.benchmarks.rows import Bound
from tests.support.fleet import Fleet
from tests.support.github_server import GitHubServer
from tests.support.world import until

_LINEAR = Bound.LINEAR


def _set_up_epics(scene: Scene) -> None:
    scene.world.make_repo()
    hub = scene.enter_context(GitHubServer())
    scene.world.env |= hub.env
    scene.world.git("remote", "add", "origin", f"git@github.com:{hub.repo}.git")
    for number in range(scene.size):
        hub.add_issue(f"Epic {number}", "## Tasks\n- [ ] Add the model", labels=["epic"])


EPICS = Series(
    "10 epics",
    10,
    _set_up_epics,
    (
        Job("ecc work-items sync-github --limit 1000", r"Epic \d", _LINEAR, each=True, once=True),
        Job("ecc epic list --limit 1000", r"Epic \d", _LINEAR, each=True, once=True),
        Job("ecc epic sync --limit 5", "Epic 4", _LINEAR, once=True),  # more writes are paced, at one a second
        Job("ecc epic unblock --limit 1000", "No epic could be unblocked", _LINEAR, once=True),
        Job("ecc epic claim 1", "claimed", once=True),
        Job("ecc epic decompose 1", "Add the model", once=True),
        Job(
            "ecc epic run 1 --command 'touch model' --force", "^model", once=True, then="git ls-tree --name-only epic-1"
        ),
        Job("ecc epic validate 1", "validated", once=True),
        Job("ecc epic review 1", "ready", once=True),
        Job("ecc epic publish 1", "published", once=True),
        Job("ecc epic release 2", "available", once=True, first="ecc epic claim 2"),
    ),
)


def _set_up_hosts(scene: Scene) -> None:
    scene.world.make_repo()
    join_hosts(scene.enter_context(Fleet(scene.world)), scene.size, slots=2)
    until(lambda: len(scene.world.json("host", "list")["hosts"]) == scene.size, "each host's first heartbeat")


HOSTS = Series(
    "1 host",
    1,
    _set_up_hosts,
    (
        Job("ecc host list", r"^h\d", _LINEAR, each=True, once=True),
        Job("ecc host drain h0", "drain", once=True),
    ),
)
