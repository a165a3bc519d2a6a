"""From the start of the command until each worker's own command runs."""

import os
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from statistics import median

from scripts.benchmarks.measuring import interleaved
from scripts.benchmarks.rows import Row
from scripts.benchmarks.trees import count_files, make_real_tree
from tests.support.world import ECC, PEER, World, until

Launcher = Callable[[World, list[Path]], Callable[[], object]]  # prepares, and returns the part that is timed


def measure(runs: int) -> Iterator[Row]:
    with World() as source:
        files = make_real_tree(source)
        real = _race(runs, source, 16, peer=_peer, cold=_cold, warm=_warm, again=_again, git=_bare_git)
        peer = _typical(real["peer"], max)
        work = f"Launch 16 workers on {files:,} files"
        yield Row(f"{work}, supervisor cold: all run", _typical(real["cold"], max), peer, times=1.5)
        yield Row(f"{work}, supervisor up: all run", _typical(real["warm"], max), peer, times=2)
        yield Row(
            f"{work}, supervisor cold: the median one runs",
            _typical(real["cold"], median),
            _typical(real["peer"], median),
            times=2.5,
        )
        yield Row(f"{work}, after a teardown: all run", _typical(real["again"], max), peer, times=4)
        yield Row("Floor: those 16 checkouts by bare parallel git, without ecc", _typical(real["git"], max), peer)
    with World() as source:
        source.make_repo()
        tiny = _race(runs, source, 4, peer=_peer, warm=_warm)
        ours, peer = _typical(tiny["warm"], max), _typical(tiny["peer"], max)
        yield Row("Launch 4 workers on 3 files, supervisor up: all run", ours, peer, times=1)


def _race(runs: int, source: World, count: int, **launchers: Launcher) -> dict[str, list[list[float]]]:
    return interleaved(runs, {name: partial(_delays, source, count, each) for name, each in launchers.items()})


def _typical(launches: list[list[float]], pick: Callable[[list[float]], float]) -> float:
    return median(map(pick, launches))


def _delays(source: World, count: int, launcher: Launcher) -> list[float]:
    """One launch on a new machine. A worker's first act is to make its stamp, whose time the kernel notes."""
    with World() as world:
        world.git("clone", "-q", source.repo, world.repo)
        stamps = [world.root / f"w{number}" for number in range(count)]
        launch = launcher(world, stamps)
        os.sync()
        start = time.time()
        launch()
        until(lambda: all(map(Path.exists, stamps)), "every worker to run")
        trees = list(world.repo.parent.glob(f"{world.repo.name}-*"))
        assert len(trees) == count
        assert count_files(world, trees[-1]) == count_files(source, source.repo)
        return [stamp.stat().st_mtime - start for stamp in stamps]


def _plan(world: World, stamps: list[Path]) -> Path:
    plan: Path = world.plan({stamp.name: f"true > {stamp}; exec sleep 600" for stamp in stamps})
    return plan


def _peer(world: World, stamps: list[Path]) -> Callable[[], object]:
    return partial(world.run, "node", PEER / "orchestrate-worktrees.js", _plan(world, stamps), "--execute")


def _cold(world: World, stamps: list[Path]) -> Callable[[], object]:
    return partial(world.run, ECC, "run", _plan(world, stamps))


def _warm(world: World, stamps: list[Path]) -> Callable[[], object]:
    until(lambda: world.json("supervisor", "start")["lastHealthPassAt"], "the supervisor to settle")
    return _cold(world, stamps)


def _again(world: World, stamps: list[Path]) -> Callable[[], object]:
    """Each worker of the first launch leaves an edit and a new file behind."""
    mess = "echo more >> pm2/README.md; echo new > new.txt"
    world.launch({stamp.name: mess for stamp in stamps})
    world.ecc("wait", "s")
    world.ecc("down", "s")
    return _warm(world, stamps)


def _bare_git(world: World, stamps: list[Path]) -> Callable[[], object]:
    def fill(tree: str, stamp: Path) -> None:
        world.git("read-tree", "-u", "--reset", "HEAD", cwd=tree)
        stamp.touch()

    def register(stamp: Path) -> str:
        tree = f"{world.repo}-{stamp.name}"
        world.git("worktree", "add", "-q", "--no-checkout", "-b", stamp.name, tree)
        return tree

    def check_out_all() -> None:
        # Git cannot register two worktrees at once, so only the filling is parallel.
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            list(pool.map(fill, map(register, stamps), stamps))

    return check_out_all
