"""Messages, dialogs, restarts, budgets and alerts, with stand-in programs as the agents."""

import json
import os
import signal
import sys
from pathlib import Path

import pytest

from ecc_orch.agents.dialogs import find_dialog
from ecc_orch.rules.lifecycle import next_step
from ecc_orch.rules.observation import AgentEvent, Health, Observation, RunnerStatus
from ecc_state.records import Message
from tests.support.records import a_worker
from tests.support.world import is_alive, until

LONG = "".join(f'{n} it\'s "$HOME" `id` 認証;' for n in range(400)) + "\n-n Enter\n\nlast;"
# Like a real agent it takes keys one by one. It shows a dialog until the file `answered` appears.
STAND_IN = """
import os, select, sys, tty
tty.setraw(0)
print(sys.argv[1].replace("|", "\\r\\n"), end="", flush=True)
shown = True
with open("keys", "wb", buffering=0) as keys:
    while True:
        if select.select([0], [], [], 0.05)[0]:
            keys.write(os.read(0, 65536))
        if shown and os.path.exists("answered"):
            shown = print("\\x1b[2J\\x1b[H\\x1b[?2004h> ", end="", flush=True)
"""


def test_a_command_gets_each_message_once_whole_and_in_order(world):
    world.launch(dict.fromkeys("ab", "cat > {repo_root}/../../heard-{worker_name}") | {"over": "true"})
    world.await_worker("over", state="completed")
    world.ecc("send", "a", LONG)
    world.ecc("send", "--all", "-", stdin="\ufeffsecond\r\nthird\r\n")
    until(lambda: world.await_file("heard-a").endswith("third\n") and world.await_file("heard-b").endswith("third\n"))
    world.await_worker("a", queuedMessages=0)
    assert world.await_file("heard-a") == f"{LONG}\nsecond\nthird\n"
    assert world.await_file("heard-b") == "second\nthird\n"
    assert "its program has ended" in world.refused("send", "over", "hello")
    assert "control characters" in world.refused("send", "a", "x\x1b[201~")
    assert b"third" not in b"".join(path.read_bytes() for path in world.state.glob("state.db*"))


@pytest.mark.parametrize(
    ("screen", "attention"),
    [("Do you trust this folder?||❯ No, exit|  Yes, I trust it", "trust"), ("allow this command? ", "permission")],
)
def test_an_agent_from_the_config_at_a_dialog_gets_no_keys(world, screen, attention):
    program = world.write("agent.py", STAND_IN)
    world.configure(f"[agents.Mine]\ncommand = '{sys.executable} {program}'\n")
    worktree = Path(world.launch({"api": {}}, agent="mine", agentArgs=[screen])["api"]["worktree"])
    world.await_worker("api", agent="mine", activity="waiting", attention=attention)
    world.ecc("send", "api", "one\ntwo")
    world.ecc("supervisor", "stop")
    world.ecc("wait", "s", code=2)
    assert (world.workers()["api"]["queuedMessages"], (worktree / "keys").read_bytes()) == (1, b"")
    (worktree / "answered").touch()
    world.await_worker("api", attention=None, queuedMessages=0)
    assert (
        until(lambda: (keys := (worktree / "keys").read_bytes()).endswith(b"\r") and keys)
        == b"\x1b[200~one\rtwo\x1b[201~\r"
    )


def test_a_dialog_that_outlasts_the_stall_limit_alerts_once_and_gets_no_keys(world):
    program = world.write("agent.py", STAND_IN)
    world.configure(
        f"[agents.mine]\ncommand = '{sys.executable} {program}'\n"
        f"[alerts]\ncommand = 'echo $ECC_ALERT >> {world.root}/alerts'\n"
        "[supervisor]\nhealthIntervalSeconds = 0.2\ntoolTimeoutSeconds = 0.5\n"
    )
    worktree = Path(world.launch({"api": {}}, agent="mine", agentArgs=["allow this command? "])["api"]["worktree"])
    world.await_file("alerts")
    passes = set()
    until(lambda: passes.add(world.json("supervisor", "status")["lastHealthPassAt"]) or len(passes) > 6)
    assert world.workers()["api"]["attention"] == "permission"
    assert (world.await_file("alerts"), (worktree / "keys").read_bytes()) == ("permission\n", b"")


@pytest.mark.parametrize("step", ["list-panes", "capture-pane", "load-buffer"])
def test_a_message_arrives_once_although_the_first_look_at_the_pane_fails(world, step):
    real = os.readlink(world.bin / "tmux")
    note = f'case "$*" in *load-buffer*) echo try >> {world.root}/tries;; esac'
    fail = f'case "$*" in *{step}*) rm {world.root}/fail 2>/dev/null && exit 1;; esac'
    world.script("tmux", f'{note}; {fail}; exec {real} "$@"')
    world.launch({"api": "cat > {repo_root}/../../heard"})
    failure = world.write("fail", "")
    world.ecc("send", "api", "hello")
    world.await_worker("api", queuedMessages=0)
    assert (world.await_file("heard"), failure.exists()) == ("hello\n", False)
    assert len(world.await_file("tries").split()) == (2 if step == "load-buffer" else 1)


@pytest.mark.parametrize("step", ["load-buffer", "paste-buffer"])
def test_a_message_arrives_once_although_the_supervisor_is_killed_while_delivering(world, step):
    real, armed = os.readlink(world.bin / "tmux"), world.write("armed", "")
    world.script(
        "tmux",
        f'{real} "$@"; code=$?; case "$*" in *{step}*) rm {armed} 2>/dev/null && kill -9 $PPID;; esac; exit $code',
    )
    world.launch({"api": "cat > {repo_root}/../../heard"})
    world.ecc("send", "api", "hello")
    world.ecc("send", "api", "again")
    world.await_worker("api", queuedMessages=0)
    until(lambda: "again" in world.await_file("heard"))
    assert (world.await_file("heard"), armed.exists()) == ("hello\nagain\n", False)


@pytest.mark.parametrize(
    "screen", ["", "$ ", "Is it done?\nYes, all 9 tests pass.", "[y/N] n\nskipped", "> no such file"]
)
def test_ordinary_output_is_no_dialog(screen):
    assert find_dialog(screen) is None


def test_a_crash_is_restarted_up_to_restarts_and_what_it_left_is_ended_first(world):
    world.launch({"api": "sleep 600 & echo $! >> {repo_root}/../../left; exit 3"}, restarts=1)
    world.ecc("wait", "s", code=2)
    worker = world.workers()["api"]
    assert (worker["state"], worker["restarts"], worker["exitCode"]) == ("failed", 1, 3)
    assert list(map(is_alive, world.await_file("left").split())) == [False, True]
    world.ecc("restart", "api")
    world.await_worker("api", state="failed", restarts=3)


def test_a_timeout_stops_the_worker_keeps_its_work_and_is_a_governance_event(world):
    started = world.launch({"api": "echo draft > draft.txt; sleep 600"}, timeoutSeconds=1)["api"]
    stopped = world.json("wait", "s", code=2)["workers"][0]
    assert (stopped["state"], stopped["attention"]) == ("stopped", "budget")
    assert "timeoutSeconds of 1" in stopped["reason"]
    assert Path(started["worktree"], "draft.txt").exists()
    assert [event["eventType"] for event in world.json("status")["governance"]["events"]] == ["budget_exceeded"]
    world.ecc("down", "s")
    world.ecc("status", "--exit-code")


def test_alerts_name_the_window_ring_and_run_the_users_command_once(world):
    command = f'{{ echo "$ECC_ALERT $ECC_ALERT_WORKER $HOOK"; cat; }} > {world.root}/alert-$$'
    world.configure(f"[alerts]\ncommand = '{command}'\n")
    world.launch({"ok": "true", "$(bad)": "exit 3", "busy": "sleep 600"}, env={"HOOK": "url"})
    until(lambda: sum(event["kind"] == "alerted" for event in world.events()) == 2)
    world.ecc("supervisor", "stop")
    assert world.ecc("ps", "--short").stdout == "1 need you · 1 busy · 1 done\n"
    windows = world.tmux("list-windows", "-F", "#{window_name} #{window_bell_flag}").splitlines()
    assert sorted(windows) == ["!bad 1", "busy 0", "✓ok 1"]
    until(lambda: sum(path.read_text().endswith("}\n") for path in world.root.glob("alert-*")) == 2)
    alerts = sorted(path.read_text().splitlines() for path in world.root.glob("alert-*"))
    assert [(line, json.loads(worker)["exitCode"]) for line, worker in alerts] == [
        ("completed s/ok url", 0),
        ("failed s/$(bad) url", 3),
    ]


def test_a_repositorys_commands_run_only_once_approved_and_until_they_change(world):
    defaults = '\ufefflauncherCommand = "cat .env ready"\r\nseedPaths = [".env"]\r\nsetup = "echo %s > ready"\r\n'
    world.write(world.repo / ".env", "KEY\n")
    world.write(world.repo / ".ecc.toml", defaults % "one")
    errors = world.refused("run", "first")
    assert 'setup = "echo one > ready"' in errors
    assert "--force" in errors
    assert world.workers() == {}
    world.ecc("approve", "--force")
    world.ecc("run", "--wait", "first")
    assert world.ecc("logs", "first").stdout == "KEY\none\n"
    world.write(world.repo / ".ecc.toml", defaults % "two")
    assert "not approved" in world.refused("orchestrate:tmux", world.plan({"api": {}}), "--execute")
    world.ecc("run", "--wait", "--force", "second")
    world.write(world.repo / ".ecc.toml", 'setpu = "x"')
    assert 'did you mean "setup"' in world.refused("run", "third")


def test_a_worker_is_completed_only_when_its_check_passes(world):
    check = "cat made.txt && echo $ECC_WORKER >> {repo_root}/../../checked"
    world.launch(
        {"good": "touch made.txt", "bad": "true", "slow": {"launcherCommand": "true", "check": "sleep 600"}},
        check=check,
    )
    world.await_worker("good", state="completed")
    bad = world.await_worker("bad", state="failed", reason="its check exited with code 1")
    assert "made.txt: No such file" in bad["lastLines"][-1]
    world.await_worker("slow", state="running", reason="running its check")
    os.kill(world.supervisor_pid(), signal.SIGKILL)
    assert world.json("stop", "slow")["workers"][0]["state"] == "stopped"
    until(lambda: not [process for process in world.own_processes() if process.name() == "sleep"])

    world.ecc("report", "bad", "--summary", "trust me")
    world.ecc("wait", "s/bad", code=2)
    Path(bad["worktree"], "made.txt").touch()
    world.ecc("report", "bad", "--summary", "mended by hand")
    world.ecc("wait", "s/bad")
    assert world.await_file("checked").split() == ["good", "bad"]


def live(**fields):
    return a_worker(agent="claude", state="running", tree="ready", pid=7, **fields)


def step_for(worker, now=0, **seen):
    return next_step(worker, Observation(runner=RunnerStatus(True, 6, 7), **seen), now)


def test_a_limit_is_waited_out_until_its_reset_whatever_the_pane_shows():
    refused = AgentEvent(activity="rate-limited", gave_up=True, resets_at=5000)
    assert step_for(live(activity="working"), events=(refused,)).changes["due_at"] == 5005
    waiting = live(activity="rate-limited", due_at=5005, inbox=(Message("m"),))
    assert step_for(waiting, 5004, look=AgentEvent(activity="idle", attention="idle")) is None
    assert step_for(waiting, 5005).effect == "deliver"


def test_no_message_goes_to_an_agent_in_a_turn_or_at_a_dialog_however_long_it_stalls():
    asking = live(
        activity="waiting", attention="permission", reason="x", alerted="permission: x", inbox=(Message("m"),)
    )
    assert step_for(asking, 10**6, health=Health("stuck", "no result")) is None
    assert step_for(live(activity="working", inbox=(Message("m"),))) is None


def test_a_messages_own_echo_is_no_dialog(world):
    world.launch({"api": "cat > {repo_root}/../../heard"})
    for message in ("Can you proceed with step 2?", "and then 3"):
        world.ecc("send", "api", message)
        world.await_worker("api", queuedMessages=0)
    until(lambda: world.await_file("heard").endswith("3\n"))


def test_secrets_in_a_dialog_or_a_report_stay_out_of_the_store(world):
    asks = 'printf "Allow curl -u $PLAN_VALUE? [y/N] "; sleep 600'
    workers = {"asks": asks, "tells": 'ecc report --summary "used $API_KEY"'}
    world.ecc("run", world.plan(workers, env={"PLAN_VALUE": "plan-s3cret"}), env={"API_KEY": "caller-s3cret"})
    world.await_worker("asks", reason="Allow curl -u $PLAN_VALUE? [y/N]")
    assert world.await_worker("tells", state="completed")["report"]["summary"] == "used $API_KEY"
    assert b"s3cret" not in b"".join(path.read_bytes() for path in world.state.glob("state.db*"))


def test_a_setup_that_hangs_is_stuck(world):
    world.configure("[supervisor]\nhealthIntervalSeconds = 0.2\ntoolTimeoutSeconds = 0.5\n")
    world.launch({"api": "sleep 600"}, setup=f"until [ -e {world.root}/go ]; do sleep 0.05; done")
    assert world.workers()["api"]["attention"] == "stuck"
    world.write("go", "")
    world.await_worker("api", state="running", attention=None)


def test_a_headless_agent_gets_its_message_with_no_transcript_and_after_an_early_crash(world):
    crash_once = f"if rm {world.root}/crash 2>/dev/null; then exit 3; fi"
    result = """echo '{"type": "result", "result": "ok"}'"""
    world.script("claude", f'{crash_once}; echo "$@" | grep -c FOLLOWUP >> {world.root}/prompts; {result}')
    world.launch({"api": {}}, agent="claude", mode="headless", timeoutSeconds=600)
    world.ecc("wait", "s")
    world.write("crash", "")
    world.ecc("send", "api", "FOLLOWUP")
    assert world.json("wait", "s")["workers"][0]["queuedMessages"] == 0
    assert world.await_file("prompts").split() == ["0", "1"]


def test_a_look_can_say_that_an_idle_agent_needs_the_operator_but_not_overrule_its_reason():
    look = AgentEvent(activity="idle", attention="idle")
    assert step_for(live(activity="idle"), look=look).changes == {"attention": "idle"}
    assert step_for(live(activity="idle", reason="waiting for its timer"), look=look) is None
