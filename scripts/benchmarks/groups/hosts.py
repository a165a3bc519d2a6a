"""Throughput over several hosts, on tasks that only wait. All of them share this machine."""

import shutil
import time
from collections.abc import Iterator
from functools import partial
from statistics import median

import psutil

from scripts.benchmarks.fleets import join_hosts
from scripts.benchmarks.measuring import MB, cpu_seconds, seconds
from scripts.benchmarks.rows import Row
from tests.support.fleet import Fleet
from tests.support.world import World, until

_SLOTS, _TASKS, _TASK_SECONDS, _LINEAR = 2, 8, 10, 0.8
_WAITING, _WATCHED_SECONDS = 40, 10


def measure(runs: int) -> Iterator[Row]:
    assert shutil.which("temporal"), "temporal is not installed"
    # The fewer the hosts, the longer a run takes, and the more of it is sleep, which does not vary.
    took = {count: _work_off(count, min(runs, count)) for count in (1, 2, 4)}
    size = f"{_TASKS} tasks of {_TASK_SECONDS} s, {_SLOTS} slots a host"
    yield Row(f"{size}, 1 host", took[1])
    for count in (2, 4):
        yield Row(f"The same on {count} hosts, beside 1", took[count], took[1], times=count * _LINEAR)
    yield from _steady_cost()


def _work_off(count: int, runs: int) -> float:
    with World() as world:
        world.make_repo()
        with Fleet(world, snapshot_seconds=15) as fleet:
            join_hosts(fleet, count, _SLOTS)

            def once(session: str, tasks: int = _TASKS, each: int = _TASK_SECONDS) -> None:
                fleet.launch(
                    {f"t{n}": f"sleep {each}; git commit --allow-empty -qm {n}" for n in range(tasks)}, session
                )
                world.ecc("wait", session)

            once("cloning", count * _SLOTS, 1)  # so that every host has the repository
            return median(seconds(partial(once, f"s{run}")) for run in range(runs))


def _steady_cost() -> Iterator[Row]:
    with World() as world:
        world.make_repo()
        with Fleet(world, snapshot_seconds=15) as fleet:
            (host,) = fleet.join("h", slots=_WAITING)
            fleet.launch({f"t{n}": "while sleep 1; do date; done" for n in range(_WAITING)})
            until(lambda: all(worker["state"] == "running" for worker in world.workers().values()), seconds=120)
            pids = {
                "home": world.supervisor_pid(),
                "Temporal": fleet.temporal.process.pid,
                "the host": host.process.pid,
            }
            parts = {name: [psutil.Process(pid)] for name, pid in pids.items()}
            time.sleep(_WATCHED_SECONDS)  # for the first snapshots to come home
            before = {name: cpu_seconds(part) for name, part in parts.items()}
            time.sleep(_WATCHED_SECONDS)
            for name, part in parts.items():
                share = 100 * (cpu_seconds(part) - before[name]) / _WATCHED_SECONDS
                yield Row(f"CPU of {name}, {_WAITING} remote workers printing each second", share, unit="%")
                yield Row(f"Memory of {name}", part[0].memory_info().rss / MB, unit="MB")
