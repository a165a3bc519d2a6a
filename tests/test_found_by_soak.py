"""Each fault that scripts/soak has found, in the smallest form that shows it."""

import os
import shutil
import signal
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from msgspec.structs import replace

from ecc_orch import messages
from ecc_orch.config import SupervisorSettings
from ecc_orch.rules.graph import next_to_merge
from ecc_orch.rules.lifecycle import next_step
from ecc_orch.rules.observation import Observation, RunnerStatus
from ecc_orch.supervisor.delivery import deliver
from ecc_orch.supervisor.observe import Memory, observe
from ecc_state import workers
from ecc_state.records import MergeOrder
from ecc_state.store import Store
from scripts.soaking.ground import Ground
from tests.support.pipeline import Pipeline
from tests.support.records import a_worker
from tests.support.small_disk import FILL, on_small_disk
from tests.support.world import ECC, until

DAY = 86400


@pytest.fixture
def ground():
    with Ground(1, own_mounts=False) as made:
        yield made


def test_a_back_off_does_not_grow_when_the_clock_is_set_back():
    worker, seen = a_worker(state="queued", tree="ready", crashes=2, due_at=DAY + 4), Observation()
    assert next_step(worker, seen, DAY) is None
    assert next_step(worker, seen, 5).event == "starting"
    assert next_step(replace(worker, activity="rate-limited"), seen, 5) is None  # a model's reset is a time of day


def test_a_time_budget_does_not_grow_when_the_clock_is_set_back():
    worker = a_worker(state="running", tree="ready", pid=1, deadline=DAY + 60)
    worker = replace(worker, spec=replace(worker.spec, timeout_seconds=60))
    seen = Observation(runner=RunnerStatus(True, 1, 1))
    assert next_step(worker, seen, DAY + 1) is None
    assert next_step(worker, seen, 5).changes == {"deadline": 65}


def test_the_periodic_passes_go_on_when_the_clock_is_set_back(ground):
    world = ground.world
    world.configure("[supervisor]\nhealthIntervalSeconds = 0.2\n")
    world.ecc("supervisor", "start")
    before = until(lambda: world.json("supervisor", "status")["lastHealthPassAt"])
    ground.move_clock(-DAY)
    until(lambda: world.json("supervisor", "status")["lastHealthPassAt"] < before, "a pass at the earlier time")


def test_a_clash_is_tried_again_though_the_clock_is_set_back(ground):
    world = ground.world
    both = {"launcherCommand": "true", "dependsOn": ["a", "b"]}
    started = world.launch({"a": "echo a > x", "b": "echo b > x", "both": both})
    world.await_worker("both", attention="dependency")
    ground.move_clock(-DAY)
    Path(started["b"]["worktree"], "x").unlink()
    world.await_worker("both", state="completed")


def test_the_latest_run_is_restored_though_the_clock_was_set_back(ground):
    world = ground.world
    for run in ("first", "second"):
        worktree = world.launch({"a": f"echo {run} > run"})["a"]["worktree"]
        world.ecc("wait", "s")
        world.ecc("down", "s")
        ground.move_clock(-DAY)
    world.ecc("restore", "s/a")
    assert Path(worktree, "run").read_text() == "second\n"


def test_the_supervisor_lets_its_threads_go(world):
    world.launch({"first": "exec sleep 600"}, "idle")
    until(lambda: world.json("supervisor", "status")["lastHealthPassAt"])
    supervisor = psutil.Process(world.supervisor_pid())
    before = supervisor.num_threads()
    world.launch(dict.fromkeys("abcdefghijkl", "true"))
    world.ecc("down", "s", "--force")
    until(lambda: supervisor.num_threads() <= before + 5, "its threads to end")  # the scheduler may add one for a pass


def break_checkouts_of(world, name):
    """Git stops at that file, as it would on a full disk, for as long as `broken` exists."""
    world.write(world.repo / ".git/info/attributes", f"{name} filter=frail\n")
    world.git("config", "filter.frail.smudge", f"[ ! -e {world.root}/broken ] && cat")
    world.git("config", "filter.frail.clean", "cat")
    world.git("config", "filter.frail.required", "true")
    return world.write("broken", "")


def test_a_merge_that_stops_half_way_leaves_the_checkout_as_it_was(world):
    world.launch({"a": "mkdir new; echo a > new/a; echo b > z; rm notes.md; echo c >> app.py"})
    world.ecc("wait", "s")
    world.write(world.repo / ".gitignore", "my own edit\n")
    broken = break_checkouts_of(world, "z")
    assert "held back" in world.ecc("merge", "s", code=2).stdout
    assert world.git("status", "--porcelain") == " M .gitignore"
    broken.unlink()
    world.ecc("merge", "s")
    assert world.git("status", "--porcelain") == " M .gitignore"
    assert (world.repo / "z").read_text() == "b\n"


@pytest.mark.parametrize("edited_since", [False, True])
def test_what_cannot_be_put_back_at_once_is_put_back_by_the_next_merge(world, edited_since):
    world.launch({"a": "echo a > a; echo c >> app.py; echo more >> notes.md"})
    world.ecc("wait", "s")
    broken = break_checkouts_of(world, "notes.md")
    assert "is partly updated" in world.ecc("merge", "s", code=2).stdout
    broken.unlink()
    if edited_since:
        world.write(world.repo / "app.py", "mine\n")
    world.ecc("merge", "s", code=2 if edited_since else 0)
    assert world.git("status", "--porcelain") == (" M app.py" if edited_since else "")
    assert (world.repo / "app.py").read_text() == ("mine\n" if edited_since else "print('shop')\nc\n")


def test_a_put_back_spares_what_is_staged_and_keeps_a_copy_of_the_rest(world):
    world.launch({"a": "echo a > a; echo c >> app.py; echo more >> notes.md"})
    world.ecc("wait", "s")
    broken = break_checkouts_of(world, "notes.md")
    world.ecc("merge", "s", code=2)
    broken.unlink()
    world.write(world.repo / "app.py", "print(")
    world.git("add", "app.py")
    world.write(world.repo / "notes.md", "not")
    world.ecc("merge", "s", code=2)
    assert world.git("status", "--porcelain") == "M  app.py"
    assert (world.repo / "app.py").read_text() == "print("
    assert [copy.read_text() for copy in world.state.glob("backups/merge-*/notes.md")] == ["not"]


def test_the_note_of_a_move_that_went_through_puts_nothing_back(world):
    world.launch({"a": "echo c >> app.py; echo more >> notes.md", "b": "echo b > b"})
    world.ecc("wait", "s")
    hook = world.write(world.repo / ".git/hooks/post-merge", f"#!/bin/sh\nkill -9 {world.supervisor_pid()}\n", 0o755)
    world.ecc("merge", "a")
    hook.unlink()
    assert list(world.state.glob("merges/moving-*"))
    world.git("reset", "--hard", "ORIG_HEAD")
    world.write(world.repo / "app.py", "print(")
    (world.repo / "notes.md").unlink()
    world.ecc("merge", "b")
    assert world.git("status", "--porcelain") == " M app.py\n D notes.md"


def test_on_a_full_disk_a_dead_worker_is_not_shown_as_running(world):
    plan = world.plan({"a": f"echo $$ > {world.root}/pid; exec sleep 600"})
    said = on_small_disk(
        world,
        f"""ecc run {plan} >/dev/null; until [ -s {world.root}/pid ]; do sleep 0.05; done
        {FILL}
        while ecc work-items upsert --title more >/dev/null 2>&1; do :; done
        kill -9 $(cat {world.root}/pid)
        until grep -q exit $ECC_HOME/workers/*/attempt-1/status; do sleep 0.05; done
        ecc ps 2>&1 || :; rm $DISK/filler; echo freed; ecc ps""",
    )
    full, freed = said.split("freed")
    assert "s/a has ended, but that cannot be recorded" in full
    assert "failed" in freed


def test_a_stopped_worker_is_not_shown_as_running_while_its_child_holds_out(world):
    child = f"trap '' TERM HUP; echo $$ > {world.root}/child; exec sleep 600"
    world.launch({"a": f"{world.script('stubborn', child)} & exec sleep 600"})
    pid = world.await_file("child")
    command = world.spawn(ECC, "stop", "a")
    world.await_worker("a", state="stopped")
    with suppress(ProcessLookupError):
        os.kill(int(pid), signal.SIGKILL)
    assert command.wait() == 0
    kinds = [event["kind"] for event in world.events()]
    assert kinds[kinds.index("requested") + 1 :] == ["stopped", "processes-ended"]


def test_a_look_at_the_merge_queue_reads_it_once():
    queue = [a_worker(f"w{n}", position=n, state="completed", tree="ready", merge_order=MergeOrder()) for n in range(9)]
    with Store.open() as store:
        workers.record_launch(store, queue)
        statements = []
        store.database.set_trace_callback(statements.append)

        def turns():
            return [one.name for one in queue if observe(store, one, Memory(1), SupervisorSettings())[0].turn_to_merge]

        assert turns() == ["w0"]
        assert sum("FROM workers" in statement for statement in statements) == 1
        workers.change(store, "w0", "merged", {"merge_order": None})
        assert turns() == ["w1"]


@pytest.mark.parametrize("command", [["merge", "a"], ["report", "a", "--summary", "Mended"]])
def test_the_check_of_a_restored_worker_has_the_callers_variables(world, command):
    world.script("own-check", f'echo "$HOME" >> {world.root}/checked')
    world.launch({"a": {"launcherCommand": "echo a > a.txt", "env": {"FROM_PLAN": "1"}}}, check="own-check")
    world.ecc("wait", "s")
    world.ecc("down", "s")
    world.ecc("restore", "s/a")
    world.ecc(*command, env={"FROM_PLAN": "1"} if command[0] == "report" else None)
    until(lambda: world.await_file("checked").split() == [str(world.home)] * 2, "a second check")
    if command[0] == "merge":
        assert "FROM_PLAN" in world.refused("restart", "a")


def test_a_dependent_is_not_kept_from_merging_by_later_sessions():
    due = {"state": "completed", "merge_order": MergeOrder()}
    later = a_worker("later", session_id="t", created_at="2027-01-02T00:00:00.000Z", **due)
    root, dependent = a_worker("root", position=2, **due), a_worker("dependent", **due)
    dependent = replace(dependent, spec=replace(dependent.spec, depth=1))
    assert next_to_merge([later, dependent, root]) == root
    assert next_to_merge([later, dependent]) == dependent


def test_a_merge_that_a_teardown_called_off_is_not_said_to_have_landed(world):
    world.launch({name: f"echo {name} > {name}.txt" for name in ("checked", "waiting")})
    world.ecc("wait", "s")
    command = world.spawn(ECC, "merge", "s", "--check", f"echo > {world.root}/checking; sleep 600")
    world.await_file("checking")
    world.ecc("down", "s")
    assert command.communicate()[0].count("held back: its merge was called off by `ecc down`") == 2
    assert command.returncode == 2
    world.ecc("merge", "s")
    assert len(list(world.repo.glob("*.txt"))) == 2


def test_a_commit_gate_that_could_not_write_the_index_can_be_approved_again(world):
    pipeline = Pipeline(world)
    gate = pipeline.approve(pipeline.start())
    lock = world.write(world.repo / ".git/worktrees" / pipeline.worktree.name / "index.lock", "")
    assert "index.lock" in world.refused("gate", "approve", gate["id"])
    lock.unlink()
    assert pipeline.approve(gate)["state"] == "completed"
    assert pipeline.commits() == ["feat: greet the user"]


def test_a_commit_gate_that_failed_once_it_had_committed_can_be_approved_again(world):
    pipeline = Pipeline(world)
    gate = pipeline.approve(pipeline.start())
    world.script("git", f'{shutil.which("git")} "$@" || exit\ncase "$*" in *"reset --quiet"*) exit 9;; esac')
    assert "exit code 9" in world.refused("gate", "approve", gate["id"])
    world.install("git", shutil.which("git"))
    assert pipeline.approve(gate)["state"] == "completed"
    assert pipeline.commits() == ["feat: greet the user"]


def test_a_message_whose_delivery_was_never_recorded_does_not_reach_the_next_attempt_too(world, monkeypatch):
    world.launch({"a": f'while read -r line; do echo "$line" >> {world.root}/heard; done'})
    world.ecc("supervisor", "stop")
    monkeypatch.setenv("ECC_HOME", str(world.state))
    with Store.open() as store:
        messages.send(store, workers.standing(store), "first")
        (worker,) = workers.standing(store)
    deliver(worker)
    world.await_file("heard")
    os.kill(worker.pid, signal.SIGKILL)
    world.await_worker("a", state="failed")
    world.ecc("restart", "a")
    world.ecc("send", "a", "second")
    until(lambda: "second" in world.await_file("heard"))
    assert world.await_file("heard") == "first\nsecond\n"


def test_gc_leaves_a_worker_whose_restore_was_cut_short(world):
    world.launch({"a": "true"})
    world.ecc("down", "s", "--force")
    kill_then_fail = f"[ -e {world.root}/killed ] || {{ touch {world.root}/killed; kill -9 $PPID; }}; exit 1"
    world.script("git", f'case "$*" in *checkout-index*) {kill_then_fail};; esac\nexec {shutil.which("git")} "$@"')
    world.refused("restore", "s")
    assert "its restore was cut short" in world.refused("gc")
    world.install("git", shutil.which("git"))
    (worker,) = world.json("restore", "s")["workers"]
    assert Path(worker["worktree"], "app.py").exists()


def test_a_message_is_not_typed_again_if_the_supervisor_dies_as_it_pastes_and_the_command_after_it(world):
    listen = f'while read -r line; do echo "$line" >> {world.root}/heard; [ $line = second ] || exit 1; done'
    wait_and_kill = f"until [ -e {world.root}/heard ]; do sleep 0.02; done; kill -9 $PPID"
    once = f"[ -e {world.root}/killed ] || {{ touch {world.root}/killed; {wait_and_kill}; }}"
    world.script("tmux", f'{shutil.which("tmux")} "$@" || exit\ncase "$*" in *paste-buffer*) {once};; esac')
    world.launch({"a": listen})
    world.ecc("send", "a", "first")
    world.await_worker("a", state="failed")
    world.ecc("restart", "a")
    world.ecc("send", "a", "second")
    until(lambda: "second" in world.await_file("heard"))
    assert world.await_file("heard") == "first\nsecond\n"
