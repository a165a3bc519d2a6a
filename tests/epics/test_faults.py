"""Whatever goes wrong at whichever request, running the command again ends in the same state."""

import re
from itertools import count

import pytest

from tests.support.epics import audit
from tests.support.forked import forked_ecc
from tests.support.github_server import GitHubServer
from tests.support.world import World

FAULTS = ("500", "500-after", "drop", "limit", "kill")
PAPERWORK = [
    ["work-items", "sync-github"],
    ["epic", "sync"],
    ["epic", "claim", 1, "--actor", "gone"],
    ["epic", "claim", 1, "--force", "--branch", "cart", "--status", "blocked"],
    ["epic", "unblock"],
    ["epic", "decompose", 1, "--sub-issues"],
    "tick",
    ["epic", "validate", 1],
    ["epic", "review", 1],
    ["epic", "publish", 1, "--pr"],
    ["epic", "release", 1, "--force"],
]
RUNNING = [["epic", "run", 1, "--force", "--command", "echo once >> ~/{worker_slug}; touch {worker_slug}"]]


def play(commands, fault=None, nth=None, only_writes=False):
    """Each command meets the fault at its nth request. Returns what is left, and whether any got that far."""
    met = []
    with World() as world, GitHubServer() as hub:
        world.make_repo()
        hub.bare = world.root / "origin.git"
        world.git("clone", "-q", "--bare", world.repo, hub.bare)
        world.git("remote", "add", "origin", hub.bare)
        world.git("branch", "cart")
        hub.add_issue("Cart", "- [ ] Model\n- [ ] Form (after 1)", labels=["epic"])
        for command in commands:
            if command == "tick":
                hub.edit(1, body=hub.issues[1]["body"].replace("[ ]", "[x]"))
                continue
            process, numbers = forked_ecc(world, *command, "--repo", hub.repo, env=hub.env), count(1)

            def intercept(method, _, process=process, numbers=numbers):
                if not (only_writes and method == "GET") and next(numbers) == nth:
                    met.append(method)
                    return process.kill if fault == "kill" else fault
                return None

            hub.intercept = intercept
            for each in (process, forked_ecc(world, *command, "--repo", hub.repo, env=hub.env)):
                each.start()
                each.join()
                hub.intercept = None
                if each.exitcode == 0:
                    break
            log = (world.root / "ecc.log").read_text()[-1500:]
            assert each.exitcode == 0, (command, nth, log)
            assert process.exitcode in (0, -9), f"a single fault is ridden out:\n{log}"
        return remains(world, hub), bool(met)


def remains(world, hub):
    def steady(text):
        return re.sub(r"\d{4}-\d\d-\d\dT[\d:.]+Z|\b[0-9a-f]{8,40}\b|127.0.0.1:\d+", "_", repr(text))

    keys = ("title", "body", "labels", "comments", "sub_issues", "pull")
    claim, hand_overs = hub.refs["refs/ecc/claims/epic-1"], 0
    while claim in hub.commits and "epic 1" in hub.commits[claim]["message"]:
        claim, hand_overs = hub.commits[claim]["parents"][0], hand_overs + 1
    return {
        "issues": [steady([issue[key] for key in keys]) for issue in hub.issues.values()],
        "audit": audit(hub, 1),
        "hand-overs": hand_overs,
        "items": sorted((item["id"], item["status"], item["owner"]) for item in world.json("work-items")["items"]),
        "ran": [file.read_text() for file in (world.home / "model", world.home / "form") if file.exists()],
    }


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_at_each_request_of_each_command(fault):
    wanted, _ = play(PAPERWORK)
    assert (len(wanted["issues"]), len(wanted["audit"]), wanted["hand-overs"]) == (4, 9, 3)
    for nth in count(1):
        left, met = play(PAPERWORK, fault, nth)
        assert left == wanted, nth
        if not met:
            break
    assert nth > 10


@pytest.mark.parametrize("fault", ["drop", "kill"])
def test_a_fault_at_each_write_of_a_run(fault):
    wanted, _ = play(RUNNING)
    assert (wanted["audit"], wanted["ran"]) == (["claimed", "decomposed", "task landed", "task landed"], ["once\n"] * 2)
    for nth in count(1):
        left, met = play(RUNNING, fault, nth, only_writes=True)
        assert left == wanted, nth
        if not met:
            break
    assert nth > 10
