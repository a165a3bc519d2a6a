"""Faults that scripts/soak has found in starting a supervisor and in making a worktree."""

import os
import shutil
import signal
from pathlib import Path

from ecc_orch.output_log import MAX_BYTES
from tests.support.small_disk import FILL, on_small_disk
from tests.support.world import until


def after_worktree_add(world, command):
    """Run that once, between git's making a worktree and ecc's marking it."""
    once = f"[ -e {world.root}/done ] || {{ echo > {world.root}/done; {command}; }}"
    world.script("git", f'{shutil.which("git")} "$@" || exit\ncase "$*" in *"worktree add"*) {once};; esac')


def test_a_supervisor_that_is_killed_as_it_loads_is_replaced(world):
    dies_once = "import os, sys\nif 'ecc_orch.supervisor' in sys.orig_argv and os.path.exists(mark := {!r}):\n"
    world.write(
        "site/sitecustomize.py",
        dies_once.format(str(world.write("die", ""))) + " os.remove(mark); os.kill(os.getpid(), 9)",
    )
    world.ecc("supervisor", "start", env={"PYTHONPATH": str(world.root / "site")})
    assert not (world.root / "die").exists()


def test_a_supervisor_starts_on_a_full_disk(world):
    plan = world.plan({"a": "exec sleep 600"})
    script = f"ecc run {plan} >/dev/null; ecc supervisor stop >/dev/null\n{FILL}\necc ps"
    assert "running" in on_small_disk(world, script)


def test_the_supervisors_log_starts_afresh_when_it_is_large(world):
    log = world.write(world.state / "supervisor.log", "")
    os.truncate(log, MAX_BYTES + 1)
    world.ecc("supervisor", "start")
    until(lambda: log.stat().st_size < MAX_BYTES, "the log to start afresh")


def test_a_worktree_that_could_not_be_marked_is_not_left_in_the_way(world):
    after_worktree_add(world, f"mkdir {world.repo}/.git/worktrees/shop-s-a/ecc-worker")
    world.launch({"a": "true"}, code=1)
    world.ecc("restart", "a")
    world.await_worker("a", state="completed")


def test_a_worktree_that_a_crash_left_unmarked_goes_at_teardown(world):
    # With a file in the way of its task, the next supervisor fails before it comes to the worktree.
    tasks = world.repo / ".orchestration"
    after_worktree_add(world, f"rm -r {tasks}; touch {tasks}; kill -{signal.SIGKILL:d} $PPID")
    worktree = Path(world.launch({"a": "true"}, code=1)["a"]["worktree"])
    assert worktree.exists()
    world.ecc("down", "s")
    assert not worktree.exists()
    assert len(world.git("worktree", "list").splitlines()) == 1


def test_a_pane_that_opens_on_a_full_disk_says_why_nothing_started(world):
    fill = f'case "$*" in *new-session*) DISK={world.root}/disk; {FILL};; esac'
    world.script("tmux", f'{fill}\nexec {shutil.which("tmux")} "$@"')
    pane = f"tmux -S {world.socket} capture-pane -p -S - 2>/dev/null"
    plan = world.plan({"a": f"touch {world.root}/ran"})
    script = f"ecc run {plan} >/dev/null 2>&1 &\nuntil {pane} | grep 'cannot start'; do sleep 0.05; done; kill $! || :"
    assert "cannot start: No space left on device" in on_small_disk(world, script)
    assert not (world.root / "ran").exists()
