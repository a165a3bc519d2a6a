import json
import os
import signal
import sys
import time
from pathlib import Path

import psutil
import pytest

from ecc_orch.config import SupervisorSettings
from ecc_orch.supervisor import client
from ecc_orch.supervisor.health import HealthPass
from ecc_state import workers
from ecc_state.clock import iso
from ecc_state.store import Store
from tests.support.records import a_worker
from tests.support.world import ECC, PROJECT, is_alive, until

CHATTY = "echo first words; echo last words; exec sleep 600"


def await_output(world, name, text):
    until(lambda: text in world.ecc("logs", name).stdout, f"{name} to print {text}")


def assert_shown_everywhere(world, state, exit_code):
    worker = world.await_worker("api", state=state)
    assert (worker["exitCode"], worker["attention"], worker["pid"]) == (exit_code, state, None)
    snapshot = json.loads(world.ecc("orchestrate:status", "s").stdout)
    detail = world.json("sessions", "s")
    for shown in (worker, snapshot["workers"][0], detail["workers"][0]):
        assert (shown["state"], shown["lastLines"]) == (state, ["first words", "last words"])
    assert (snapshot["session"]["state"], snapshot["workers"][0]["health"]) == ("failed", "degraded")
    assert detail["session"]["state"] == "error"
    for command in (["ps"], ["sessions", "s"], ["orchestrate:status"]):
        text = world.ecc(*command).stdout
        assert state in text
        assert "last words" in text


def test_exit_3(world):
    world.launch({"api": "echo first words; echo last words >&2; exit 3"})
    assert_shown_everywhere(world, "failed", 3)


@pytest.mark.parametrize("supervised", [True, False])
@pytest.mark.parametrize("victim", ["command", "pane"])
def test_killed(world, victim, supervised):
    pid = world.launch({"api": CHATTY})["api"]["pid"]
    await_output(world, "api", "last words")
    if not supervised:
        world.ecc("supervisor", "stop")
    runner = psutil.Process(pid).ppid()
    os.kill(pid if victim == "command" else runner, signal.SIGKILL)
    until(lambda: not is_alive(runner))
    assert world.workers()["api"]["state"] == "failed"  # the very first look
    assert_shown_everywhere(world, "failed", 137)
    assert not is_alive(pid)


def test_an_ending_is_recorded_without_anyone_asking(world):
    pids = {name: worker["pid"] for name, worker in world.launch({"a": CHATTY, "b": CHATTY}).items()}
    os.kill(pids["a"], signal.SIGKILL)
    os.kill(psutil.Process(pids["b"]).ppid(), signal.SIGKILL)
    until(lambda: (world.state / "supervisor.log").read_text().count("is failed") == 2)


@pytest.mark.parametrize("how", ["kill-server", "kill -9", "reboot"])
def test_losing_the_tmux_server(world, how):
    pid = world.launch({"api": f"trap '' HUP; {CHATTY}"})["api"]["pid"]
    await_output(world, "api", "last words")
    server = int(world.tmux("display", "-p", "#{pid}"))
    if how == "kill-server":
        world.tmux("kill-server")
    elif how == "kill -9":
        os.kill(server, signal.SIGKILL)
    else:
        for doomed in (world.supervisor_pid(), psutil.Process(pid).ppid(), pid, server):
            os.kill(doomed, signal.SIGKILL)
        world.socket.unlink()
    assert_shown_everywhere(world, "interrupted", None)
    assert not is_alive(pid)
    assert world.json("restart", "--all")["workers"][0]["state"] == "running"


def test_a_tmux_server_that_does_not_answer_changes_nothing(world):
    pid = world.launch({"api": CHATTY})["api"]["pid"]
    server = int(world.tmux("display", "-p", "#{pid}"))
    os.kill(server, signal.SIGSTOP)
    world.ecc("supervisor", "stop")
    assert world.workers()["api"]["state"] == "running"
    launch = world.spawn(ECC, "run", world.plan({"late": CHATTY}, "second"))
    assert "does not answer" in world.refused("orchestrate:tmux")
    assert until(lambda: (late := world.workers()["late"])["reason"] and late)["state"] == "starting"
    os.kill(server, signal.SIGCONT)
    assert launch.wait() == 0
    assert (world.workers()["api"]["state"], is_alive(pid)) == ("running", True)


def test_stop_ends_the_whole_tree_and_nothing_else(world):
    daemonise = 'import os, sys; os.fork() and os._exit(0); os.setsid(); os.execvp("sh", sys.argv[1:])'
    detach = f"{sys.executable} -c '{daemonise}' sh -c"
    note = f"echo $$ >> {world.root}/pids; exec sleep 600"
    children = [f"sh -c '{note}' &", f"{detach} '{note}';", f"""sh -c 'trap "" TERM; {note}' &"""]
    if sys.platform == "linux":
        children.append(f"env -i PATH=$PATH {detach} '{note}';")
    started = world.launch({"api": " ".join([*children, "sleep 600"]), "api-v2": "sleep 600"})
    bystander = world.spawn("sleep", "600", cwd=started["api"]["worktree"])
    until(lambda: len(world.await_file("pids").split()) == len(children))

    assert world.json("stop", "api")["workers"][0]["state"] == "stopped"

    assert not any(map(is_alive, [started["api"]["pid"], *world.await_file("pids").split()]))
    assert is_alive(started["api-v2"]["pid"])
    assert bystander.poll() is None
    assert Path(started["api"]["worktree"], "app.py").exists()


def test_stopping_a_worker_spares_the_supervisor_that_it_started(world):
    world.launch({"api": f"until [ -e {world.root}/go ]; do sleep 0.05; done; ecc supervisor start; sleep 600"})
    world.ecc("supervisor", "stop")
    world.write("go", "")
    pid = until(world.supervisor_pid)
    world.ecc("stop", "api")
    assert world.supervisor_pid() == pid


def test_similar_names_and_odd_panes_in_the_users_tmux(world):
    odd = world.write("new\nline/file", "").parent
    world.tmux("new-session", "-d", "-s", "s", "-c", odd, "sleep 600")
    world.tmux("new-session", "-d", "-s", "s-long", "sleep 600")
    world.env["LC_ALL"] = "C"
    started = world.launch({"api": "sleep 600", "api-v2": "sleep 600", "日本": "sleep 600"})
    world.tmux("kill-pane", "-t", world.pane("s/api"))
    world.await_worker("api", state="interrupted")
    world.ecc("down", "api")
    assert [pane["worker"] for pane in world.json("orchestrate:tmux")["panes"]] == ["s/api-v2", "s/日本"]
    assert is_alive(started["api-v2"]["pid"])
    world.ecc("down", "s", "--force")
    assert world.tmux("list-panes", "-a", "-F", "#{session_name}").split() == ["s", "s-long"]


@pytest.mark.parametrize("restarts", [1, 0], ids=["restarted", "launched again"])
def test_a_late_report_from_an_earlier_attempt_does_not_touch_the_new_one(world, restarts):
    plan = {"api": "echo $ECC_RESULT_FILE $ECC_OWNER >> {repo_root}/../../results; sleep 600"}
    world.launch(plan)
    first = dict(zip(("ECC_RESULT_FILE", "ECC_OWNER"), world.await_file("results").split(), strict=True))
    again = world.json("restart", "api")["workers"][0] if restarts else world.launch(plan, replaceExisting=True)["api"]
    world.ecc("report", "--summary", "late", env=first, code=0 if restarts else None)
    now = world.workers()["api"]
    assert (now["state"], now["pid"], now["restarts"], now["report"]) == ("running", again["pid"], restarts, None)


def test_reports(world):
    world.launch(
        {
            "itself": "ecc report --summary 'all done'; sleep 600",
            "blocked": "ecc report --blocked --summary 'no password'; sleep 600",
            "silent": "sleep 600",
            "headless": {"launcherCommand": "ecc report --summary early; exit 5", "mode": "headless"},
            "result": """echo '{"summary": "from the file"}' > $ECC_RESULT_FILE""",
        }
    )
    world.ecc("report", "silent", "--summary", "by hand")
    listed = {worker["name"]: worker for worker in world.json("wait", "s", code=2)["workers"]}
    assert {name: (worker["state"], worker["report"]["summary"]) for name, worker in listed.items()} == {
        "itself": ("completed", "all done"),
        "blocked": ("failed", "no password"),
        "silent": ("completed", "by hand"),
        "headless": ("failed", "early"),
        "result": ("completed", "from the file"),
    }
    assert set(list(listed)[:2]) == {"blocked", "headless"}
    world.ecc("report", "blocked", "--summary", "sorted out")
    assert world.workers()["blocked"]["state"] == "completed"
    assert "name the worker" in world.refused("report", "--summary", "x")


def test_wait_times_out_and_restarting_a_session_leaves_good_workers_alone(world):
    world.launch({"done": "true", "busy": "sleep 600", "flaky": "[ -e tried ] || { touch tried; exit 1; }"})
    assert "timed out" in world.refused("wait", "s", "--timeout", "0.3")
    world.await_worker("flaky", state="failed")
    assert [worker["name"] for worker in world.json("restart", "s")["workers"]] == ["flaky"]
    world.await_worker("flaky", state="completed", restarts=1)
    kinds = [event["kind"] for event in world.events("s/flaky") if event["kind"] in ("running", "failed", "completed")]
    assert kinds == ["running", "failed", "running", "completed"]


def test_logs_follow_to_the_end_as_plain_text(world):
    prompt = "printf '\\033[31mred\\033[0m\\nPassword: '"
    world.launch({"api": f"{prompt}; until [ -e {world.root}/go ]; do sleep 0.05; done; printf end"})
    follower = world.spawn(ECC, "logs", "-f", "api")
    assert follower.stdout.readline() == "red\n"
    assert follower.stdout.read(10) == "Password: "
    world.write("go", "")
    assert follower.stdout.read() == "end"
    assert world.ecc("logs", "api", "-n", "1").stdout == "Password: end"


def test_attach_and_colour_in_a_real_terminal(world):
    world.launch({"one": "sleep 600", "two": "echo I am two; exit 1"})
    world.await_worker("two", state="failed")
    assert "\x1b" not in world.ecc("ps").stdout
    assert "without a terminal" in world.refused("attach", "one")
    terminal = ["tmux", "-S", world.root / "terminal"]
    world.run(*terminal, "new-session", "-d", "-x", "120", "-y", "30", "ecc ps; read x; env -u TMUX ecc attach")
    until(lambda: "\x1b[31ms/two" in world.run(*terminal, "capture-pane", "-p", "-e").stdout)
    world.run(*terminal, "send-keys", "Enter")
    until(lambda: world.tmux("list-clients", "-F", "#{window_name}") == "!two")


def test_one_supervisor_however_many_commands_start_it(world):
    starters = [world.spawn(ECC, "supervisor", "start", "--json") for _ in range(8)]
    assert len({json.loads(starter.communicate()[0])["pid"] for starter in starters}) == 1
    assert "already running" in world.refused("supervisor", "run")
    assert world.json("supervisor", "stop")["pid"] is None


def test_it_leaves_when_idle_but_not_while_a_worker_runs(world):
    world.configure("[supervisor]\nidleExitSeconds = 0.2\nhealthIntervalSeconds = 0.1\n")
    world.launch({"api": "sleep 600"})
    pid, passes = world.supervisor_pid(), set()
    until(lambda: passes.add(world.json("supervisor", "status")["lastHealthPassAt"]) or len(passes) > 6)
    assert world.supervisor_pid() == pid
    world.ecc("stop", "s")
    until(lambda: not is_alive(pid))
    world.ecc("ps")
    assert world.supervisor_pid() is None


def test_another_installed_version_replaces_it(world):
    pid = world.launch({"api": "sleep 600"})["api"]["pid"]
    old = world.supervisor_pid()
    world.run("cp", "-R", PROJECT / "ecc_state", world.root / "tmp")
    world.write("tmp/ecc_state/__init__.py", '__version__ = "99.0"\n')
    newer = {"PYTHONPATH": str(world.root / "tmp")}
    assert world.json("ps", env=newer)["workers"][0]["pid"] == pid
    assert world.json("supervisor", "status")["version"] == "99.0"
    until(lambda: not is_alive(old))


def test_handles_and_children_stay_flat_over_2000_polls(world, monkeypatch):

    world.run("sh", "-c", "ulimit -n 256; ecc supervisor start")
    world.launch({f"w{number}": "sleep 600" for number in range(20)})
    monkeypatch.setenv("ECC_HOME", str(world.state))
    supervisor = psutil.Process(world.supervisor_pid())
    before = supervisor.num_fds()
    for _ in range(2000):
        client.sync()
    until(lambda: supervisor.num_fds() <= before + 6)
    assert supervisor.children() == []


def test_a_jump_of_the_clock_calls_nobody_stuck(monkeypatch, tmp_path):

    now = time.time()
    call = {"type": "tool_use", "id": "t1", "name": "Bash", "input": {"command": "make"}}
    transcript = tmp_path / "c.jsonl"
    transcript.write_text(json.dumps({"type": "assistant", "timestamp": iso(now), "message": {"content": [call]}}))
    with Store.open() as store:
        workers.record_launch(
            store, [a_worker(agent="claude", state="running", conversation_id="c", transcript=str(transcript))]
        )
    verdicts = []
    health = HealthPass(SupervisorSettings(), lambda _, verdict: verdicts.append(verdict.attention))
    monkeypatch.setattr(time, "time", lambda: now)
    for elapsed in [0, 8 * 3600, *[60] * 31]:
        now += elapsed
        health.run()
    assert set(verdicts[:30]) == {None}
    assert verdicts[-1] == "stuck"


def test_a_jump_of_the_clock_is_caught_up_with_one_run(world):
    script = """
import datetime, queue, apscheduler.executors.base, apscheduler.schedulers.base
from ecc_orch.supervisor import schedule

class Clock(datetime.datetime):
    ahead = datetime.timedelta()
    now = classmethod(lambda cls, zone: datetime.datetime.now(zone) + cls.ahead)

schedule.datetime = apscheduler.schedulers.base.datetime = apscheduler.executors.base.datetime = Clock
hourly, ticks = queue.Queue(), queue.Queue()
schedule.run_periodically({lambda: hourly.put(1): 3500, lambda: ticks.put(Clock.ahead): 0.05})
hourly.get()
ticks.get(), ticks.get()
Clock.ahead = datetime.timedelta(hours=8)
hourly.get()
for _ in range(5):
    while not ticks.get():
        pass
print(hourly.qsize(), "more")
"""
    assert world.run(sys.executable, "-c", script).stdout == "0 more\n"


def test_a_mistyped_worker_never_means_another_session(world):
    world.launch({"ui": "sleep 600"}, "login")
    world.launch({"live": "sleep 600", "done": "true"}, "login api")
    assert "no session or worker" in world.refused("down", "login/api", "--force")
    world.ecc("down", "login", "--force")
    world.launch({"a": "sleep 600"}, "feat/x")
    assert world.json("restart", "feat/x")["workers"] == []
    assert [worker["name"] for worker in world.json("restart", "login api", "live")["workers"]] == ["live"]


def test_work_that_finished_before_the_pane_went_stays_completed(world):
    world.launch({"api": f"until [ -e {world.root}/go ]; do sleep 0.05; done; nohup sleep 600 >/dev/null &"})
    world.ecc("supervisor", "stop")
    world.write("go", "")
    until(lambda: "exit 0" in next(world.state.glob("workers/*/attempt-1/status")).read_text())
    world.tmux("kill-server")
    assert world.workers()["api"]["state"] == "completed"


def test_an_early_report_does_not_turn_a_stop_into_a_success(world):
    world.launch({"api": "ecc report --summary early; sleep 600", "odd": "mkdir $ECC_RESULT_FILE"}, mode="headless")
    until(lambda: world.workers()["api"]["report"])
    world.ecc("stop", "api")
    assert world.workers()["api"]["state"] == "stopped"
    world.await_worker("odd", state="completed")


def test_a_blocked_worker_that_reports_again_is_heard_with_no_supervisor(world):
    later = f"until [ -e {world.root}/go ]; do sleep 0.05; done; ecc report --summary fine > {world.root}/said"
    world.launch({"api": f"ecc report --blocked --summary help; {later}; sleep 600"})
    world.await_worker("api", state="failed")
    world.ecc("supervisor", "stop")
    world.write("go", "")
    world.await_file("said")
    assert world.workers()["api"]["state"] == "completed"


def test_the_first_callers_secrets_reach_neither_tmux_nor_later_sessions(world):
    world.launch({"api": "sleep 600"}, env={"FIRST_SECRET": "x"})
    world.write(world.repo / ".git/hooks/post-checkout", f"#!/bin/sh\nenv > {world.root}/hook-env\n", mode=0o755)
    world.launch({"api": "true"}, "second", env={"SECOND": "y"})
    assert "SECOND=y" in world.await_file("hook-env")
    assert "FIRST_SECRET" not in world.await_file("hook-env")
    assert not {"FIRST_SECRET", "ECC_HOME", "ECC_OWNER"} & {
        line.partition("=")[0] for line in world.tmux("show-environment", "-g").splitlines()
    }


def test_commands_work_from_a_folder_that_has_been_deleted(world):
    world.launch({"api": "sleep 600"})
    assert "running" in world.run("sh", "-c", "mkdir gone && cd gone && rmdir ../gone && ecc ps").stdout
