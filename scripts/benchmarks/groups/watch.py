"""What it costs to watch quiet workers, and how soon a crash among them shows."""

import os
import signal
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from scripts.benchmarks.measuring import MB, cpu_seconds, medians, resident_mb, seconds, with_descendants
from scripts.benchmarks.rows import Row
from tests.support.world import World, until

_WORKERS = 100
_WINDOW_SECONDS = 30  # several rounds of every periodic pass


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


def _while_quiet(world: World, commands: set[int]) -> Iterator[Row]:
    until(lambda: world.json("supervisor", "status")["lastHealthPassAt"], "the supervisor to settle")
    supervisor = world.supervisor_pid()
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


def _until_shown(world: World, gate: Path, end: Callable[[int], Any], code: int) -> float:
    name = f"doomed-{os.urandom(4).hex()}"
    pid = world.launch({name: f"read line < {gate}; exit 3"}, session=name)[name]["pid"]
    return seconds(lambda: end(pid)) + seconds(lambda: world.await_worker(name, state="failed", exitCode=code))
