"""A host, the network, Temporal and the home supervisor each fail in turn."""

import os
import re
import signal
from pathlib import Path

from ecc_orch.hosts import following, temporal
from ecc_state import workers
from ecc_state.store import Store
from tests.support.fleet import laid_down
from tests.support.world import until

QUICK = {"hostTimeoutSeconds": 5}


def work(world):
    """It commits, leaves a draft, and waits until it may finish."""
    return (
        f"echo $HOST >> {world.root}/starts; echo $HOST >> committed.txt; git add committed.txt; git commit -qm $HOST; "
        f"echo $HOST >> draft.txt; until [ -e {world.root}/go-$HOST ]; do sleep 0.05; done; echo $HOST > last.txt"
    )


def start(world, fleet, **top):
    tree = Path(fleet.launch({"w": work(world)}, **QUICK | top)["w"]["worktree"])
    until((tree / "draft.txt").exists, "the first snapshot")
    return tree


def merged_once(world, fleet):
    world.ecc("wait", "s")
    world.ecc("merge", "s")
    assert len(world.git("reflog", "main").split("\n")) == 2  # its first commit, and one merge
    assert fleet.refs() == []
    files = ("../../starts", "committed.txt", "draft.txt", "last.txt")
    return ["".join((world.repo / name).read_text().split()) for name in files]


def test_a_dead_hosts_task_goes_on_elsewhere_from_its_snapshot(world, fleet):
    (first,) = fleet.join("a")
    start(world, fleet, restarts=1)
    fleet.join("b")
    first.lose_power()
    world.write("go-b", "")
    world.await_worker("w", reason="no word from its host, a", attention=None)
    assert merged_once(world, fleet) == ["ab", "ab", "ab", "b"]
    world.await_worker("w", host="b", restarts=1)


def test_with_no_restarts_it_needs_the_operator_who_restarts_it(world, fleet):
    (first,) = fleet.join("a")
    start(world, fleet)
    fleet.join("b")
    first.lose_power()
    (worker,) = world.json("wait", "s", code=2)["workers"]
    assert (worker["state"], worker["attention"], worker["reason"]) == ("interrupted",) * 2 + ("its host, a, was lost",)
    world.write("go-b", "")
    world.ecc("restart", "w")
    assert merged_once(world, fleet) == ["ab", "ab", "ab", "b"]


def test_a_host_that_was_cut_off_overwrites_nothing_and_keeps_its_own_work(world, fleet):
    (first,) = fleet.join("a")
    tree = start(world, fleet, restarts=1)
    fleet.join("b")
    first.cable.pull()
    until(lambda: laid_down(tree / "draft.txt") == "a\nb\n", "the second host's snapshot")

    world.write("go-a", "")  # it still reaches git, and pushes its result after the other's snapshot
    until(lambda: "s/w is completed" in first.log.read_text())
    first.cable.plugged = True
    until(lambda: not list((first.state / "host/consignments").iterdir()), "it to learn that it is not wanted")
    world.write("go-b", "")
    assert merged_once(world, fleet) == ["ab", "ab", "ab", "b"]
    first.ecc("restore", "w")
    assert Path(first.workers()["w"]["worktree"], "last.txt").read_text() == "a\n"


def test_a_task_is_stopped_while_its_host_is_cut_off_which_then_leaves_no_ref(world, fleet):
    (host,) = fleet.join("a")
    tree = start(world, fleet)
    host.cable.pull()
    world.ecc("stop", "w")
    assert ((tree / "draft.txt").read_text(), fleet.refs()) == ("a\n", [])
    assert "did not confirm the stop" in world.workers()["w"]["warning"]
    world.write("go-a", "")
    until(lambda: "git push" in host.log.read_text(), "its push to be refused")
    host.cable.plugged = True
    until(lambda: not host.workers(), "it to be torn down there")
    assert fleet.refs() == []


def test_a_host_process_that_starts_again_takes_up_the_same_worker(world, fleet):
    (host,) = fleet.join("a")
    start(world, fleet, hostTimeoutSeconds=10)
    host.process.kill()
    host.process.wait()
    world.write("go-a", "")
    host.join()
    assert merged_once(world, fleet) == ["a"] * 4


def test_temporal_is_killed_and_starts_again(world, fleet):
    (host,) = fleet.join("a")
    start(world, fleet, hostTimeoutSeconds=15)
    fleet.temporal.kill()
    assert "may still be at work" in world.refused("stop", "w")
    world.write("go-a", "")
    until(lambda: "s/w is completed" in host.log.read_text())
    fleet.temporal.start()
    assert merged_once(world, fleet) == ["a"] * 4


def test_a_task_is_given_up_only_if_temporal_keeps_denying_it(world, fleet, monkeypatch):
    fleet.launch({"w": "true"})
    world.await_worker("w", reason="waiting for a host")
    with Store.open(world.state / "state.db") as store:
        (worker,) = workers.every(store)
    client, truthful, denials = temporal.wait_for(temporal.connect(world.env)), temporal.describe, [1]

    async def describe(*arguments):
        return None if denials and denials.pop() else await truthful(*arguments)

    monkeypatch.setattr(temporal, "describe", describe)
    assert temporal.wait_for(following.hear(client, worker))[0].state == "starting"
    denials += [1] * 10
    assert temporal.wait_for(following.hear(client, worker))[0].reason == "Temporal no longer knows of it"


def test_work_goes_on_and_is_placed_while_home_is_down(world, fleet):
    fleet.launch({"w": work(world)}, autoMerge=True)
    os.kill(world.supervisor_pid(), signal.SIGKILL)
    world.write("go-a", "")
    (host,) = fleet.join("a")
    until(lambda: "s/w is completed" in host.log.read_text() and not host.workers())
    assert world.supervisor_pid() is None
    assert merged_once(world, fleet) == ["a"] * 4


def test_a_worker_is_not_complete_until_its_work_is_home(world, fleet):
    fleet.join("a")
    start(world, fleet)
    world.git("remote", "set-url", "carrier", "/nowhere")
    world.write("go-a", "")
    (worker,) = world.json("wait", "s", code=2)["workers"]
    assert (worker["state"], worker["attention"], worker["reason"][:10]) == ("running", "stuck", "git fetch:")
    world.git("remote", "set-url", "carrier", fleet.remote)
    world.await_worker("w", state="completed", attention=None)
    assert merged_once(world, fleet) == ["a"] * 4


def test_a_named_host_that_is_lost_is_waited_for_and_shown_as_lost(world, fleet):
    (host,) = fleet.join("a")
    start(world, fleet, host="a")
    host.process.kill()
    world.await_worker("w", attention="stuck", reason="no word from its host, a")
    world.ecc("supervisor", "stop")
    assert world.workers()["w"]["attention"] == "stuck"  # the next one does not take old news for fresh
    (listed,) = world.json("host", "list")["hosts"]
    assert (listed["state"], listed["freeSlots"]) == ("lost", 0)
    assert listed["lastContactAt"] > world.events()[0]["at"]
    world.ecc("host", "forget", "a")
    assert world.json("host", "list")["hosts"] == []

    world.write("go-a", "")
    host.join()
    world.await_worker("w", state="completed")
    assert merged_once(world, fleet) == ["a"] * 4


def test_a_host_that_cannot_reach_git_says_so_and_keeps_trying(world, fleet):
    def cut_off():
        host.git("config", "--global", "url./nowhere.insteadOf", str(fleet.remote))

    def mended():
        host.git("config", "--global", "--unset", "url./nowhere.insteadOf")

    (host,) = fleet.join("a")
    cut_off()
    fleet.launch({"w": f"echo once; {work(world)}"}, **QUICK)
    until(lambda: "on a: git clone" in (world.workers()["w"]["reason"] or ""))
    mended()
    until(Path(world.await_worker("w", state="running", reason=None)["worktree"], "draft.txt").exists)
    cut_off()
    world.write("go-a", "")
    assert "on a: git push" in world.await_worker("w", state="running", attention="stuck")["reason"]
    mended()
    world.await_worker("w", state="completed")
    assert world.ecc("logs", "w").stdout == "once\n"
    assert merged_once(world, fleet) == ["a"] * 4


def test_a_task_that_is_cancelled_in_temporal_is_interrupted(world, fleet):
    (host,) = fleet.join("a")
    start(world, fleet, restarts=1)
    (name,) = re.findall(r"ecc-task-\S+", fleet.temporal.run("workflow", "list").stdout)
    fleet.temporal.run("workflow", "cancel", "-w", name)
    world.await_worker("w", state="interrupted", reason="its workflow was ended in Temporal")
    until(lambda: not host.workers())
