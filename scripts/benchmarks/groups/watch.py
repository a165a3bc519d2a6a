"""What it costs to watch quiet workers, and how soon a crash or a dialog among them shows."""

import json
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median
from typing import Any

import psutil

from scripts.benchmarks.measuring import MB, cpu_seconds, medians, resident_mb, seconds, with_descendants
from scripts.benchmarks.rows import Row
from tests.support.claude import set_up as set_up_claude
from tests.support.model_server import ModelServer
from tests.support.world import World, until

_WORKERS = 100
_WINDOW_SECONDS = 20  # several rounds of the periodic passes
_PASS_SECONDS = 5
_HOOK_CALLS_PER_RUN = 10


def measure(runs: int) -> Iterator[Row]:
    with World() as world:
        world.make_repo()
        quiet = world.launch({f"w{number}": "exec sleep 3600" for number in range(_WORKERS)})
        yield from _while_quiet(world, {worker["pid"] for worker in quiet.values()})
        gate = world.root / "gate"
        os.mkfifo(gate)
        delays = medians(
            runs,
            {
                "exit 3": lambda: _until_shown(world, gate, lambda _: gate.write_text("\n"), 3),
                "kill -9": lambda: _until_shown(world, gate, lambda pid: os.kill(pid, signal.SIGKILL), 137),
            },
        )
        for ending, delay in delays.items():
            yield Row(f"From a worker's {ending} to `ecc ps` showing it, among {_WORKERS}", delay, under=1)
        with ModelServer() as model:
            set_up_claude(world, model)
            delay = median(_until_dialog_shown(world, model, f"asks-{number}") for number in range(runs))
            yield Row(f"From Claude Code's permission dialog to `ecc ps` showing it, among {_WORKERS}", delay, under=1)
            yield _hook_call(world, model, runs)


def _while_quiet(world: World, commands: set[int]) -> Iterator[Row]:
    until(lambda: world.json("supervisor", "status")["lastHealthPassAt"], "the supervisor to settle")
    supervisor = world.supervisor_pid()
    until(lambda: _runs_no_git_for_a_pass(supervisor), "the supervisor to finish its first look at the trees")
    before = cpu_seconds(with_descendants(supervisor))
    window = seconds(lambda: time.sleep(_WINDOW_SECONDS))
    spent = cpu_seconds(with_descendants(supervisor)) - before
    work = f"Supervisor and its children, {_WORKERS} quiet workers"
    yield Row(f"{work}: share of a core", 100 * spent / window, unit="%", under=1)
    yield Row(f"{work}: memory", resident_mb(supervisor), unit="MB", under=120)
    tmux = with_descendants(int(world.tmux("display-message", "-p", "#{pid}")))
    # Private memory, since these processes share most of their pages.
    private = sum(process.memory_full_info().uss for process in tmux if process.pid not in commands)
    yield Row("Their tmux server, pane runners and log pipes: private memory", private / MB, unit="MB")
    assert [worker["state"] for worker in world.workers().values()] == ["running"] * _WORKERS


def _runs_no_git_for_a_pass(supervisor: int) -> bool:
    """Its tmux listing is too short to count."""
    before = psutil.Process(supervisor).cpu_times()
    time.sleep(_PASS_SECONDS)
    after = psutil.Process(supervisor).cpu_times()
    return bool(after.children_user + after.children_system - before.children_user - before.children_system < 0.02)


def _until_shown(world: World, gate: Path, end: Callable[[int], Any], code: int) -> float:
    name = f"doomed-{os.urandom(4).hex()}"
    pid = world.launch({name: f"read line < {gate}; exit 3"}, session=name)[name]["pid"]
    return seconds(lambda: end(pid)) + seconds(lambda: world.await_worker(name, state="failed", exitCode=code))


def _until_dialog_shown(world: World, model: ModelServer, name: str) -> float:
    """The clock starts when the model is let go, a little before the dialog opens."""
    answer = threading.Event()
    task = model.script({"hold": answer, "write": ("new.txt", "new\n")})
    world.launch({name: {"task": task}}, session=name, agent="claude")
    until(lambda: model.asked(task), "Claude Code to ask the model")
    world.await_worker(name, activity="working", attention=None)
    answer.set()
    delay = seconds(lambda: world.await_worker(name, attention="permission"))
    world.ecc("down", name, "--force")
    return delay


def _hook_call(world: World, model: ModelServer, runs: int) -> Row:
    world.launch({"hooked": {"task": model.script()}}, session="hooked", agent="claude")
    world.await_worker("hooked", activity="idle")
    (settings,) = world.state.glob("workers/*/attempt-*/claude-settings.json")
    line = json.loads(settings.read_bytes())["hooks"]["PermissionRequest"][0]["hooks"][0]["command"]
    payload = json.dumps({"hook_event_name": "PermissionRequest", "tool_name": "Bash", "tool_input": {"command": "ls"}})
    found = medians(
        runs * _HOOK_CALLS_PER_RUN,
        {
            "hook": lambda: 1000 * seconds(lambda: world.run("sh", "-c", line, stdin=payload)),
            "python": lambda: 1000 * seconds(lambda: world.run(sys.executable, "-c", "pass")),
        },
    )
    world.await_worker("hooked", attention="permission")  # the line always exits 0, so only this shows that it worked
    return Row("A hook call; beside `python -c pass`", found["hook"], found["python"], unit="ms", within=3)
