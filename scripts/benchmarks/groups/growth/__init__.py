"""Every command, request of the control pane and MCP tool, on an input of the usual size and on ten times that."""

from collections.abc import Iterator
from contextlib import ExitStack
from statistics import median

from scripts.benchmarks.groups.growth import conversations, services, workers
from scripts.benchmarks.groups.growth.scene import MOST_ROUNDS, Scene, Series
from scripts.benchmarks.rows import TENFOLD, Cost, Growth

SERIES = (workers.CROWD, conversations.TRANSCRIPT, conversations.CHECKPOINTS, services.EPICS, services.HOSTS)


def measure(runs: int) -> Iterator[Growth]:
    for series in SERIES:
        yield from _compare(series, min(runs, MOST_ROUNDS))


def _compare(series: Series, runs: int) -> Iterator[Growth]:
    with ExitStack() as stack:
        scenes = [stack.enter_context(Scene(size)) for size in (series.usual, TENFOLD * series.usual)]
        for scene in scenes:
            series.set_up(scene)
        for job in series.jobs:
            rounds = [[scene.do(job, number) for scene in scenes] for number in range(1 if job.once else runs)]
            usual, large = (Cost(*map(median, zip(*costs, strict=True))) for costs in zip(*rounds, strict=True))
            yield Growth(series.name, job.label, usual, large, job.bound)
