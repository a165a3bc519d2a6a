"""`status`, `sessions` and `work-items`, on a small store and on a large one."""

import json
import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from statistics import median

from scripts.benchmarks.measuring import medians, seconds
from scripts.benchmarks.rows import Row
from tests.support.stores import ECC_STORE, fill_store
from tests.support.world import ECC, PEER, World

_ECCS_STORE = ".claude/ecc/state.db"
_ROWS = 100_000
_SMALL_STORE_FACTOR = 2  # short runs are cheap, and noisy
_READS = ("status", "sessions", "work-items list")
_PROGRAMS = {"peer": ("node", PEER / "ecc.js"), "ours": (ECC,)}


def measure(runs: int) -> Iterator[Row]:
    with World() as world:
        _eccs_store(world)
        _require_same_answers(world)  # which also imports it
        for read in _READS:
            found = medians(runs * _SMALL_STORE_FACTOR, _readers(world, read))
            yield Row(f"`{read}`, small store", found["ours"], found["peer"], times=3)
        yield _upsert(world, runs * _SMALL_STORE_FACTOR, "small store", times=2)
    with World() as world:
        yield from _on_many_rows(world, runs)


def _on_many_rows(world: World, runs: int) -> Iterator[Row]:
    theirs, size = _eccs_store(world), f"{_ROWS:,} rows"
    fill_store(theirs, _ROWS)
    yield Row(f"The first `status` on {size}, which imports them", median(_import(world) for _ in range(runs)))
    _require_same_answers(world, "--db", str(theirs))
    _require_same_answers(world)
    for read in _READS:
        contenders = _readers(world, read)
        contenders["direct"] = partial(_timed, world, "ours", [*read.split(), "--db", str(theirs)])
        found = medians(runs, contenders)
        yield Row(f"`{read}`, {size}", found["ours"], found["peer"], times=6)
        yield Row(f"`{read}`, {size}, `--db` on ECC's file", found["direct"], found["peer"], times=6)
    yield _upsert(world, runs, size, times=6)
    yield Row(f"`status`, {size}, just after ECC has read them", median(_after_peer(world) for _ in range(runs)))


def _eccs_store(world: World) -> Path:
    path: Path = world.write(world.home / _ECCS_STORE, ECC_STORE.read_bytes())
    return path


def _timed(world: World, who: str, arguments: Sequence[str]) -> float:
    return seconds(lambda: world.run(*_PROGRAMS[who], *arguments))


def _a_store_each(world: World) -> dict[str, list[str]]:
    """ECC gets a copy: it rewrites its file on every command, and each of our runs would then look for changes."""
    return {"peer": ["--db", str(shutil.copy(world.home / _ECCS_STORE, world.root / "copy.db"))], "ours": []}


def _readers(world: World, read: str) -> dict[str, Callable[[], float]]:
    return {who: partial(_timed, world, who, [*read.split(), *where]) for who, where in _a_store_each(world).items()}


def _after_peer(world: World) -> float:
    world.run(*_PROGRAMS["peer"], "sessions")
    return _timed(world, "ours", ["status"])


def _import(world: World) -> float:
    if world.state.exists():
        shutil.rmtree(world.state)
    return _timed(world, "ours", ["status"])


def _upsert(world: World, runs: int, size: str, times: float) -> Row:
    where = _a_store_each(world)

    def add(who: str) -> float:
        return _timed(world, who, ["work-items", "upsert", os.urandom(4).hex(), "--title", "New", *where[who]])

    def count(who: str) -> int:
        listed = world.run(*_PROGRAMS[who], "work-items", "list", "--json", *where[who]).stdout
        return int(json.loads(listed)["totalCount"])

    before = count("ours")
    os.sync()
    found = medians(runs, {who: partial(add, who) for who in _PROGRAMS})
    assert count("ours") == count("peer") == before + runs
    return Row(f"`work-items upsert`, {size}", found["ours"], found["peer"], times=times)


def _require_same_answers(world: World, *options: str) -> None:
    def listed(who: str) -> object:
        status = json.loads(world.run(*_PROGRAMS[who], "status", "--json", *options).stdout)
        sessions, items = status["activeSessions"], status["workItems"]
        ids = [row["id"] for row in (*sessions["sessions"], *items["items"])]
        return ids, sessions["activeCount"], items["totalCount"], status["governance"]["pendingCount"]

    assert listed("peer") == listed("ours"), "the two programs disagree, so their times cannot be compared"
