"""What the hooks add to a commit, and how soon its checkpoint follows."""

import sys
from collections.abc import Iterator
from functools import partial
from itertools import count

from scripts.benchmarks.histories import long_chat
from scripts.benchmarks.measuring import medians, seconds
from scripts.benchmarks.rows import Row
from tests.support.world import World

_SIZES_MB = (1, 200)
_HOOK_CALLS = 2  # prepare-commit-msg and post-commit


def measure(runs: int) -> Iterator[Row]:
    for size in _SIZES_MB:
        with World() as world:
            yield from _committing(world, size, runs * 3)


def _committing(world: World, size: int, runs: int) -> Iterator[Row]:
    plain = world.make_repo(world.root / "code/plain")
    world.make_repo()
    world.ecc("enable")
    chat, turns, writing = long_chat(world, size), count(), []

    def committed(repo: object) -> float:
        world.git("add", "-A", cwd=repo)
        return seconds(lambda: world.git("commit", "-qm", "Change", cwd=repo))

    def linked() -> float:
        chat.turn("app.py", str(next(turns)))
        took = committed(world.repo)
        writing.append(seconds(lambda: world.json("checkpoint", "show")))  # fails unless it was linked
        return took

    def unlinked() -> float:
        world.write(plain / "app.py", str(next(turns)))
        return committed(plain)

    linked()
    bare = partial(seconds, lambda: world.run(sys.executable, "-c", "pass"))
    took = medians(runs, {"ours": linked, "plain": unlinked, "bare": bare})
    added, work = took["ours"] - took["plain"], f"{size} MB transcript"
    yield Row(f"Time that the hooks add to a commit, {work}", added)
    each, bare_ms = 1000 * added / _HOOK_CALLS, 1000 * took["bare"]
    yield Row("The same for each hook call, beside `python -c pass`", each, bare_ms, "ms", within=3)
    yield Row(f"Until the first checkpoint can be shown, {work}", writing[0])
    yield Row(f"Until a later one can, {work}", sorted(writing[1:])[runs // 2])
