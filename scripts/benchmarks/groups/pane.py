"""The control pane: how soon a change shows, and `/api/snapshot`."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from functools import partial
from statistics import median

import psutil

from scripts.benchmarks.measuring import cpu_seconds, medians, seconds
from scripts.benchmarks.rows import Row
from tests.support.browser import chromium
from tests.support.serving import EccsPane, Served
from tests.support.stores import ECC_STORE, fill_store
from tests.support.world import World

_WORKERS, _VIEWERS, _IDLE_SECONDS = 100, 10, 10
_NOTE_WHEN_SHOWN = """(text) => {
  window.shownAt = null;
  const watcher = new MutationObserver(() => {
    if (document.title.startsWith(text)) (window.shownAt = Date.now()), watcher.disconnect();
  });
  watcher.observe(document.head, { subtree: true, childList: true });
}"""


def measure(runs: int) -> Iterator[Row]:
    yield from _live(runs)
    for rows in (0, 1000, 100_000):
        yield from _snapshot(runs, rows)


def _live(runs: int) -> Iterator[Row]:
    with World() as world, chromium(world.root / "browser") as browser, ExitStack() as stack:
        world.make_repo()
        workers = list(world.launch({f"w{n}": "echo ready; exec sleep 900" for n in range(_WORKERS)}).values())
        served = stack.enter_context(Served(world, "control-pane", "--no-open"))
        pages = [browser.new_page() for _ in range(_VIEWERS)]
        for page in pages:
            page.goto(served.url)
            page.get_by_text(f"{_WORKERS} of {_WORKERS} running").wait_for()

        def kill_one(number: int) -> float:
            for page in pages:
                page.evaluate(_NOTE_WHEN_SHOWN, f"({number + 1})")
            killed_at = time.time()
            psutil.Process(workers[number]["pid"]).kill()
            shown = [page.wait_for_function("() => window.shownAt", polling=200).json_value() for page in pages]
            return float(max(shown) / 1000 - killed_at)

        size = f"{_WORKERS} workers, {_VIEWERS} viewers"
        yield Row(f"A worker's death reaches the last page, {size}", median(map(kill_one, range(runs))), under=1)
        server = [psutil.Process(served.process.pid)]
        before = cpu_seconds(server)
        time.sleep(_IDLE_SECONDS)
        yield Row(
            f"The control pane's idle CPU, {size}", 100 * (cpu_seconds(server) - before) / _IDLE_SECONDS, unit="%"
        )


def _snapshot(runs: int, rows: int) -> Iterator[Row]:
    with World() as world:
        theirs = world.write(world.home / ".claude/ecc/state.db", ECC_STORE.read_bytes())
        if rows:
            fill_store(theirs, rows)
        with EccsPane(world) as peer, Served(world, "control-pane", "--no-open") as ours:
            cards = [[item["id"] for item in one.ask("/api/snapshot")[1]["workItems"]["items"]] for one in (peer, ours)]
            assert cards[0] == cards[1], "the two programs disagree, so their times cannot be compared"
            contenders = {"peer": partial(_ask, peer), "same": partial(_ask, ours)}
            found = medians(runs * 10, contenders | {"written": partial(_ask_after_a_write, world, ours)})
            size = f"a store of {rows:,} rows" if rows else "small store"
            yield Row(f"`/api/snapshot`, {size}, unchanged", found["same"], found["peer"], "ms", times=2)
            yield Row(f"`/api/snapshot`, {size}, after a write", found["written"], found["peer"], "ms", times=2)


def _ask_after_a_write(world: World, server: Served) -> float:
    with closing(sqlite3.connect(world.state / "state.db")) as store:
        store.execute(f"PRAGMA application_id = {time.monotonic_ns() % 2**30}")
    return _ask(server)


def _ask(server: Served) -> float:
    return 1000 * seconds(lambda: server.ask("/api/snapshot"))
