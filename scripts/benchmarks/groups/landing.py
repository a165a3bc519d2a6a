"""Foreseeing conflicts among many workers, and how soon a dependent follows its parent."""

import os
import time
from collections.abc import Callable, Iterator
from itertools import count
from pathlib import Path
from statistics import median

from scripts.benchmarks.measuring import medians, seconds
from scripts.benchmarks.rows import Row
from scripts.benchmarks.trees import make_real_tree
from tests.support.world import World, until

_WORKERS = 50
_CLASHING_PAIRS = 5
_FILES_EACH = 3
_CHANGED_SINCE = 5


def measure(runs: int) -> Iterator[Row]:
    with World() as world:
        yield from _conflicts(world, runs)
    with World() as world:
        world.make_repo()
        yield Row("From a parent's end to its dependent's start", median(_handovers(world, runs)), under=1)


def _conflicts(world: World, runs: int) -> Iterator[Row]:
    size = make_real_tree(world)
    # Periodic passes would do the work before the clock starts.
    world.configure("[supervisor]\nhealthIntervalSeconds = 3600\n")
    workers = world.launch({f"w{number:02}": "exec sleep 3600" for number in range(_WORKERS)})
    trees = [Path(workers[name]["worktree"]) for name in sorted(workers)]
    own_files, expected = _do_some_work(world, trees)
    rounds = count()

    def status_in_each() -> None:
        for tree in trees:
            world.git("status", "--porcelain", cwd=tree)

    def foresee() -> None:
        found = sorted(sorted(conflict["workers"]) for conflict in world.json("conflicts")["conflicts"])
        assert found == expected, found

    def first_look() -> float:
        world.ecc("supervisor", "stop")
        for index in world.state.glob("workers/*/forecast*"):
            index.unlink()
        return seconds(foresee)

    def usual_look() -> float:
        turn = next(rounds)
        for number in range(turn, _WORKERS, _WORKERS // _CHANGED_SINCE):
            _append(trees[number] / own_files[number][-1], f"round {turn}")
        return seconds(foresee)

    def beside_status(case: str, look: Callable[[], float]) -> Row:
        found = medians(runs, {"ours": look, "git": lambda: seconds(status_in_each)})
        work = f"`conflicts`, {_WORKERS} workers on {size:,} files, {case}; beside `git status` in each"
        return Row(work, found["ours"], found["git"], within=2)

    # Git re-reads files that are as young as the index, so both sides get indexes written in a later second.
    time.sleep(1)
    status_in_each()
    os.sync()
    yield beside_status("first look, supervisor cold", first_look)
    yield beside_status(f"supervisor up, {_CHANGED_SINCE} trees changed", usual_look)


def _do_some_work(world: World, trees: list[Path]) -> tuple[list[list[str]], list[list[str]]]:
    """Returns the files that each worker has to itself, and the pairs that conflict."""
    files = iter(world.git("ls-files", "*.md").splitlines())
    own_files = [[next(files) for _ in range(_FILES_EACH)] for _ in trees]
    contested = [next(files) for _ in range(_CLASHING_PAIRS)]
    for number, tree in enumerate(trees):
        for name in [*own_files[number], *contested[number // 2 : number // 2 + 1]]:
            _append(tree / name, tree.name)
        (tree / f"new-{number}.txt").write_text("new\n")
        if number % 3 == 0:
            world.git("add", "--all", cwd=tree)
        if number % 3 == 1:
            world.git("add", own_files[number][0], cwd=tree)
        if number % 3 != 2:
            world.git("commit", "-q", "-m", "Work", cwd=tree)
    return own_files, [[f"s/w{2 * pair:02}", f"s/w{2 * pair + 1:02}"] for pair in range(_CLASHING_PAIRS)]


def _append(path: Path, line: str) -> None:
    with path.open("a") as file:
        file.write(f"\n{line}\n")


def _handovers(world: World, runs: int) -> list[float]:
    """A chain, in which each worker's first and last acts are to make a file."""
    names = [f"w{number}" for number in range(runs + 1)]
    work = "echo $ECC_WORKER > $ECC_WORKER.txt && git add . && git commit -q -m Work && sleep 0.5"
    stamp = f"true > {world.root}/$ECC_WORKER"
    chain = {name: {"dependsOn": names[:number][-1:]} for number, name in enumerate(names)}
    world.launch(chain, launcherCommand=f"{stamp}.start; {work} && {stamp}.end")
    until((world.root / f"{names[-1]}.end").exists, "the chain to end")
    starts, ends = ([(world.root / f"{name}.{act}").stat().st_mtime for name in names] for act in ("start", "end"))
    delays = [start - end for start, end in zip(starts[1:], ends[:-1], strict=True)]
    assert min(delays) > 0, "a dependent started before its parent ended"
    return delays
