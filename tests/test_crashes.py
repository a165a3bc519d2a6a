"""kill -9 of the command and the supervisor, between every two steps of launch, teardown and restore."""

import itertools
import os
import stat
from pathlib import Path

import pytest

from tests.support.crashing import crash
from tests.support.world import is_alive, until

LANES = 2  # each scenario is split, so that the lanes can run side by side
WORK = """
echo committed > done.txt && git add done.txt && git commit -qm Work
echo edited >> app.py; echo untracked > new.txt; echo SECRET=1 > .env; chmod 600 .env
echo $$ >> {repo_root}/../../started-{session_name}; exec sleep 600
"""
pytestmark = [pytest.mark.parametrize("lane", range(LANES)), pytest.mark.timeout(600)]


def steps(lane):
    return itertools.count(1 + lane, LANES)


def start_worker(world, session):
    worktree = Path(world.launch({"api": WORK}, session)["api"]["worktree"])
    return worktree, int(world.await_file(f"started-{session}"))


def assert_whole(world, worktree):
    assert world.git("log", "-1", "--format=%s", cwd=worktree) == "Work"
    assert world.git("status", "--porcelain", "--ignored", cwd=worktree) == " M app.py\n?? new.txt\n!! .env"
    assert (worktree / "app.py").read_text().endswith("edited\n")
    assert (worktree / ".env").read_text() == "SECRET=1\n"
    assert stat.S_IMODE((worktree / ".env").stat().st_mode) == 0o600


def test_launch(world, lane):
    world.write(world.repo / "seed.txt", "seed\n")
    record_start = "cat seed.txt app.py > /dev/null && echo $$ >> {repo_root}/../../started-{session_name}; sleep 600"
    for step in steps(lane):
        session = f"s{step}"
        plan = world.plan({"api": record_start}, session, seedPaths=["seed.txt"])
        crashed = crash(world, step, "run", plan)
        world.ecc("supervisor", "start")
        if not world.workers():  # it died before it had taken the order, so nothing may be left of it
            assert os.listdir(world.repo.parent) == ["shop"]
            assert not list(world.state.glob("workers/*/environment"))
            world.ecc("run", plan)
        worker = world.await_worker("api", state="running")
        world.await_file(f"started-{session}")
        assert worker["branch"] == f"orchestrator-{session}-api"
        assert len(world.tmux("list-panes", "-a").splitlines()) == 1
        assert world.git("status", "--porcelain", cwd=worker["worktree"]) == "?? seed.txt"
        world.ecc("down", session, "--force")
        assert world.await_file(f"started-{session}").split() == [str(worker["pid"])]
        assert world.branches() == ["main"]
        if not crashed:
            break
    assert step > 15


def test_teardown(world, lane):
    for step in steps(lane):
        session = f"s{step}"
        worktree, pid = start_worker(world, session)
        crashed = crash(world, step, "down", session, "--force")
        until(lambda session=session: not world.workers(session), "the next supervisor to finish the teardown")
        assert not is_alive(pid)
        assert not [name for name in os.listdir(world.repo.parent) if name == worktree.name or "removing" in name]
        assert str(worktree) not in world.git("worktree", "list")
        assert world.tmux("list-panes", "-a", code=None) == ""
        assert not list(world.state.glob("workers/*/environment"))
        world.git("gc", "-q", "--prune=now")
        world.ecc("restore", f"{session}/api")
        assert_whole(world, worktree)
        assert world.await_file(f"started-{session}").split() == [str(pid)]
        if not crashed:
            break
    assert step > 25


def _last_of(world, *kinds):
    return [event for event in world.events() if event["kind"] in kinds][-1]


def test_restore(world, lane):
    worktree, _ = start_worker(world, "s")
    for step in steps(lane):
        world.ecc("down", "s", "--force")
        crashed = crash(world, step, "restore", "s/api")
        outcome = until(
            lambda: (last := _last_of(world, "requested", "restored", "refused"))["kind"] != "requested" and last
        )
        assert outcome["kind"] == "restored", (outcome, (world.home / "crash/crashed").read_text())
        assert_whole(world, worktree)
        if not crashed:
            break
    assert step > 8
