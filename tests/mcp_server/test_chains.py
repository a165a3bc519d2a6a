"""Missions as workers: chaining, places, failing, cancelling and merging."""

import json
import re
from contextlib import ExitStack

import psutil
import pytest

from tests.mcp_server.fleet import FIELDS, await_teardown, connected, held, over_stdio, reporting, starts
from tests.support.serving import Served
from tests.support.world import is_alive, until

pytestmark = pytest.mark.usefixtures("agent")


@pytest.mark.parametrize(("transport", "mode"), [("http", "auto"), ("http", "legacy"), ("stdio", "auto")])
def test_a_planned_chain_runs_lands_and_reports(world, transport, mode):
    remote = world.root / "remote.git"
    world.git("clone", "-q", "--bare", world.repo, remote)
    world.git("remote", "add", "origin", remote)
    before = world.git("ls-remote", "origin")
    api = f"$ echo api > api.txt; {reporting(what_done='Added the API', what_open='Paging', next_steps=['a', 'b'])}"
    tasks = [
        {"name": "ui", "title": "Add the form", "detail": "$ cp api.txt ui.txt", "dependsOn": ["api"]},
        {"name": "api", "title": "Add the API", "detail": api},
    ]
    world.write(world.home / "plan.json", json.dumps({"tasks": tasks}))
    with ExitStack() as stack:
        server = f"{stack.enter_context(Served(world, 'mcp')).url}/mcp" if transport == "http" else over_stdio(world)
        fleet = stack.enter_context(connected(server, mode=mode))
        planned = fleet("plan_project", prompt="Build a shop", project_path=str(world.repo))
        fleet.project, (first, second) = planned["project_id"], planned["missions"]
        assert (first["number"], first["title"], first["auto_dispatch"]) == (1, "Add the API", False)
        assert (second["depends_on"], second["auto_dispatch"]) == ([first["id"]], True)
        assert fleet.statuses() == ["draft", "draft"]
        assert "cannot go on unaided" in fleet.wait(second["id"])["hint"]
        assert not starts(world)

        dispatched = fleet("dispatch_mission", mission_id=first["id"])
        assert dispatched["status"] == "dispatched"
        ended = fleet.wait(second["id"])
        assert (ended["status"], ended["report"]["files_changed"]) == ("completed", "ui.txt")
        assert fleet.status(first["id"])["session"]["id"] == dispatched["session_id"]
        assert "Paging" in (world.home / "task-2").read_text()
        await_teardown(world)
        world.ecc("gc")
        report = fleet("get_report", mission_id=first["id"])
        assert all(isinstance(report[name], str) and report[name] for name in FIELDS)
        assert [report[name] for name in FIELDS[:3]] == ["api.txt", "Added the API", "Paging"]
        assert report["next_steps"] == "a\nb"
        board = fleet("get_dashboard")
        assert (board["projects"], board["missions"], board["agent_slots"]) == (1, {"completed": 2}, "0/3")
        assert [run["title"] for run in board["recent_activity"]] == ["Add the form", "Add the API"]
    assert starts(world) == [1, 2]
    assert (world.repo / "ui.txt").read_text() == "api\n"
    assert (world.git("status", "--porcelain"), world.branches()) == ("", ["main"])
    assert world.git("ls-remote", "origin") == before


def test_a_chain_outlives_the_server_and_the_supervisor(world):
    with Served(world, "mcp") as server, connected(f"{server.url}/mcp") as fleet:
        first = fleet.open(world.repo).add(f"{held('go')}; touch one")
        last = fleet.add("cp two three", fleet.add("cp one two", first))
        fleet("dispatch_mission", mission_id=first)
        assert [worker["state"] for worker in world.workers().values()][1:] == ["queued", "queued"]
        until(lambda: starts(world))
        server.process.kill()
    psutil.Process(pid := world.supervisor_pid()).kill()
    until(lambda: not is_alive(pid))
    world.ecc("supervisor", "start")
    (world.home / "go").touch()
    until((world.repo / "three").exists, "the last mission to land")
    with connected(over_stdio(world)) as fleet:
        assert fleet.wait(last)["status"] == "completed"
    assert starts(world) == [1, 2, 3]


def test_missions_that_are_added_or_unblocked_later_start_once(world, fleet):
    done, manual = fleet.start("touch one"), fleet.add("touch two")
    fleet.wait(done)
    late = fleet.add("cp one three", done)
    joined = fleet.add("cat one two > four", done, manual)
    assert fleet.wait(late)["status"] == "completed"
    assert "has not been dispatched" in fleet.refused("dispatch_mission", mission_id=joined)
    racing = [fleet.begin("dispatch_mission", mission_id=manual) for _ in range(4)]
    assert sum("error" not in call.result() for call in racing) == 1
    assert fleet.wait(joined)["status"] == "completed"
    assert starts(world) == [1, 3, 2, 4]

    again = fleet("dispatch_mission", mission_id=done)
    ended = fleet.wait(done)
    assert (ended["status"], ended["session"]["id"]) == ("completed", again["session_id"])
    assert ended["report"]["files_changed"] == "None."
    assert fleet.wait(fleet.add("true", done))["status"] == "completed"
    assert starts(world) == [1, 3, 2, 4, 1, 5]


def test_places_are_shared_by_projects_and_go_by_priority(world):
    other = world.root / "code" / "other"
    world.git("clone", "-q", world.repo, other)
    with Served(world, "mcp", env={"DEVFLEET_MAX_AGENTS": "1"}) as server, connected(f"{server.url}/mcp") as fleet:
        earlier = fleet.open(world.repo).start("true")
        fleet.wait(earlier)
        fleet.start(held("go"))
        normal, high = fleet.start("true"), fleet.add("true", priority=1)
        assert "queued" in fleet("dispatch_mission", mission_id=high)["hint"]
        fleet.add("true", earlier, priority=2)
        assert fleet.statuses() == ["completed", "running", "draft", "draft", "draft"]
        elsewhere = fleet.open(other).start("true")
        assert "1 places" in fleet.status(elsewhere)["reason"]
        assert fleet("get_dashboard")["agent_slots"] == "1/1"
        (world.home / "go").touch()
        assert [fleet.wait(one)["status"] for one in (normal, elsewhere)] == ["completed"] * 2
    assert starts(world) == [1, 2, 5, 4, 3, 1]


def test_a_failure_has_a_report_and_holds_its_dependents_until_it_is_mended(world, fleet):
    first = fleet.start("[ -e half ] || { touch half; echo out of ink; exit 3; }")
    second = fleet.add("cp half whole", first)
    failed = fleet.wait(first)
    assert (failed["status"], failed["session"]["error_type"]) == ("failed", "permanent_error")
    assert "exited with code 3" in failed["session"]["last_error"]
    assert "out of ink" in failed["report"]["errors_encountered"]
    assert failed["report"]["files_changed"] == "half"
    stalled = fleet.wait(second)
    assert (stalled["status"], stalled["reason"]) == ("draft", "1-do-it is failed")
    (listed,) = fleet("list_missions", project_id=fleet.project, status="failed")["missions"]
    assert listed["session_error_type"] == "permanent_error"

    assert fleet("dispatch_mission", mission_id=first)["session_id"] != failed["session"]["id"]
    assert fleet.wait(second)["status"] == "completed"
    assert starts(world) == [1, 1, 2]


def test_dependents_follow_a_mission_that_was_torn_down_and_dispatched_afresh(world, fleet):
    first = fleet.start("[ -e ~/mended ] && touch one")
    second = fleet.add("cp one two", first)
    world.ecc("down", fleet.wait(first)["worker"])
    assert "ecc restore" in fleet("get_report", mission_id=first)["next_steps"]
    world.ecc("gc", "--saved", "--force")
    assert "ecc restore" not in fleet("get_report", mission_id=first)["next_steps"]
    (world.home / "mended").touch()
    fleet("dispatch_mission", mission_id=first)
    assert fleet.wait(second)["status"] == "completed"


def test_cancelling_keeps_the_work_and_waiting_blocks_nothing(world, fleet):
    mission = fleet.start(f"echo line >> draft.txt; echo > ~/written; {held('go')}")
    world.await_file(world.home / "written")
    waiting = [fleet.begin("wait_for_mission", mission_id=mission) for _ in range(50)]
    assert "running already" in fleet.refused("dispatch_mission", mission_id=mission)
    assert "No report" in fleet.refused("get_report", mission_id=mission)
    assert fleet.begin("wait_for_mission", mission_id=mission, timeout_seconds=0).result()["status"] == "timeout"
    assert [agent["mission_id"] for agent in fleet("get_dashboard")["running_agents"]] == [mission]
    assert not any(call.done() for call in waiting)

    assert fleet("cancel_mission", mission_id=mission)["status"] == "cancelled"
    for ended in (call.result() for call in waiting):
        assert (ended["status"], ended["session"]["status"]) == ("failed", "cancelled")
        assert ended["report"]["files_changed"] == "draft.txt"
    assert "not running" in fleet.refused("cancel_mission", mission_id=mission)
    assert fleet("list_missions", project_id=fleet.project, status="cancelled")["count"] == 1
    assert not (world.repo / "draft.txt").exists()

    (world.home / "go").touch()
    fleet("dispatch_mission", mission_id=mission)
    assert fleet.wait(mission)["status"] == "completed"
    assert (world.repo / "draft.txt").read_text() == "line\nline\n"


def test_a_conflict_is_merge_blocked_until_it_is_mended(world, fleet):
    loser = fleet.start(f"{held('go')}; echo mine > notes.md; git commit -qam Mine")
    dependent = fleet.add("touch after", loser)
    assert fleet.wait(fleet.start("echo theirs > notes.md"))["status"] == "completed"
    (world.home / "go").touch()
    blocked = fleet.wait(loser)
    assert (blocked["status"], blocked["session"]["error_type"]) == ("failed", "merge_blocked")
    assert "conflicts with main in notes.md" in blocked["report"]["errors_encountered"]
    assert fleet.wait(dependent)["reason"] == "1-do-it is not merged"
    assert (world.repo / "notes.md").read_text() == "theirs\n"

    world.git("merge", "-q", "-X", "ours", "main", "-m", "Mend", cwd=world.workers()["1-do-it"]["worktree"])
    world.ecc("merge", blocked["worker"])
    assert fleet.wait(dependent)["status"] == "completed"
    assert fleet.statuses() == ["completed"] * 3


def test_the_check_counts_and_needs_the_operators_approval(world, fleet):
    world.write(world.repo / ".ecc.toml", 'agent = "obedient"\ncheck = "test ! -e bad"\n')
    good = fleet.add("touch good")
    assert "ecc approve" in fleet.refused("dispatch_mission", mission_id=good)
    assert "ecc approve" in fleet.refused("plan_project", prompt="More", project_path=str(world.repo))
    keys = {"project_id": fleet.project, "title": "t", "prompt": "p", "auto_dispatch": True}
    assert "ecc approve" in fleet.refused("create_mission", **keys)
    assert (fleet.statuses(), world.workers()) == (["draft"], {})

    world.ecc("approve", "--force")
    fleet("dispatch_mission", mission_id=good)
    assert fleet.wait(good)["report"]["what_tested"] == "The check `test ! -e bad` passed."
    assert fleet.wait(fleet.start("touch bad"))["report"]["what_tested"] == "The check `test ! -e bad` failed."


def test_cancelling_calls_off_a_merge_that_is_being_checked_or_waits_its_turn(world, fleet):
    slow_on_merge = f"[ ! -e moved ] || {{ echo > ~/merging; {held('land')}; }}"
    world.write(world.repo / ".ecc.toml", f'agent = "obedient"\ncheck = "{slow_on_merge}"\n')
    world.ecc("approve", "--force")
    checked, behind = fleet.start(f"{held('go')}; touch one"), fleet.start(f"{held('merging')}; touch two")
    world.write(world.repo / "moved", "")
    world.git("add", ".")
    world.git("commit", "-qm", "Move on")
    (world.home / "go").touch()
    world.await_worker("2-do-it", state="completed")
    for mission in (behind, checked):
        assert fleet("cancel_mission", mission_id=mission)["status"] == "cancelled"
    (world.home / "land").touch()
    for ended in map(fleet.wait, (behind, checked)):
        assert (ended["status"], ended["session"]["error_type"]) == ("failed", "cancelled")
        assert ended["report"]["what_tested"].endswith("passed before the merge was tried.")
    assert world.git("log", "-1", "--format=%s") == "Move on"

    fleet("dispatch_mission", mission_id=behind)
    assert fleet.wait(behind)["status"] == "completed"
    assert [(world.repo / name).exists() for name in ("one", "two")] == [False, True]


def test_a_mission_that_could_never_land_is_not_started(world, fleet):
    world.git("checkout", "-q", "--detach")
    assert "no branch is checked out" in fleet.refused("dispatch_mission", mission_id=fleet.add("touch one"))
    assert not world.workers()


def test_the_operators_uncommitted_edits_block_a_merge_and_stay(world, fleet):
    world.write(world.repo / "notes.md", "mine\n")
    assert fleet.wait(fleet.start("echo theirs > notes.md"))["session"]["error_type"] == "merge_blocked"
    assert (world.repo / "notes.md").read_text() == "mine\n"


def test_a_model_and_turns_hold_for_one_dispatch_and_the_projects_own_return(world, fleet):
    world.script("claude", 'case "$*" in *--version*) echo 2.1.200;; *) echo "$*" > ~/arguments; exit 1;; esac')
    world.write(world.repo / ".ecc.toml", 'model = "usual"\nrestarts = 0\nagentArgs = ["--max-turns=7"]\n')
    world.ecc("approve", "--force")
    mission = fleet.add("true")
    for given, turns in [({"max_turns": 2, "model": "other"}, 2), ({}, 7), ({"max_turns": 3}, 3), ({}, 7)]:
        assert fleet("dispatch_mission", mission_id=mission, **given)["model"] == given.get("model", "usual")
        assert fleet.wait(mission)["status"] == "failed"
        assert re.findall(r"--max-turns=(\d+)", (world.home / "arguments").read_text()) == [str(turns)]
