"""Ways to measure that the groups share."""

import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from statistics import median
from subprocess import Popen
from typing import TypeVar

import psutil

Result = TypeVar("Result")

MB = 10**6


def interleaved(runs: int, contenders: Mapping[str, Callable[[], Result]]) -> dict[str, list[Result]]:
    """Each round starts with another contender, so that none always inherits the same one's mess."""
    names = list(contenders)
    results: dict[str, list[Result]] = {name: [] for name in names}
    for round_number in range(runs):
        first = round_number % len(names)
        for name in names[first:] + names[:first]:
            results[name].append(contenders[name]())
    return results


def medians(runs: int, contenders: Mapping[str, Callable[[], float]]) -> dict[str, float]:
    return {name: median(results) for name, results in interleaved(runs, contenders).items()}


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def with_descendants(pid: int) -> list[psutil.Process]:
    process = psutil.Process(pid)
    return [process, *process.children(recursive=True)]


def cpu_seconds(processes: Iterable[psutil.Process]) -> float:
    """Counts the children that they have waited for, too."""
    spent = [process.cpu_times() for process in processes]
    return sum(cpu.user + cpu.system + cpu.children_user + cpu.children_system for cpu in spent)


def resident_mb(pid: int) -> float:
    """Of a process and its descendants."""
    return sum(process.memory_info().rss for process in with_descendants(pid)) / MB


def peak_mb(process: Popen[str]) -> float:
    """Sampled until it ends, because the kernel's own peak does not add up forked children. Output must be short."""
    peak = 0.0
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            peak = max(peak, resident_mb(process.pid))
        time.sleep(0.005)
    _, errors = process.communicate()
    assert process.returncode == 0, errors
    return peak
