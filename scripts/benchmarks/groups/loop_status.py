"""`loop-status` on large transcripts, at first sight and after an append."""

import json
import shutil
from collections.abc import Iterator
from functools import partial
from itertools import count
from pathlib import Path

from ecc_state.clock import iso
from scripts.benchmarks.measuring import MB, medians, peak_mb, seconds
from scripts.benchmarks.rows import Row
from tests.support.world import ECC, PEER, World
from tests.transcripts.generate import START, call, jsonl, result, write_realistic

_TRANSCRIPTS = 10
_EACH_MB = 20
_LATER = 86_400  # seconds after START, and past every generated line
_ARGUMENTS = ("loop-status", "--json", "--now", iso(START + _LATER))
_COMMANDS = {"peer": ("node", PEER / "ecc.js", *_ARGUMENTS), "ours": (ECC, *_ARGUMENTS)}


def measure(runs: int) -> Iterator[Row]:
    with World() as world:
        paths = [world.home / f".claude/projects/-shop/s{number}.jsonl" for number in range(_TRANSCRIPTS)]
        for seed, path in enumerate(paths):
            write_realistic(path, _EACH_MB * MB, seed)
        turns = count()

        def forget() -> None:
            if world.state.exists():
                shutil.rmtree(world.state)

        def first_sight(who: str) -> float:
            forget()
            return seconds(lambda: world.run(*_COMMANDS[who]))

        def memory(who: str) -> float:
            forget()
            return peak_mb(world.spawn(*_COMMANDS[who]))

        def after_append(who: str) -> float:
            _append_turn(paths, next(turns))
            return seconds(lambda: world.run(*_COMMANDS[who]))

        work = f"`loop-status`, {_TRANSCRIPTS} transcripts, {_TRANSCRIPTS * _EACH_MB} MB"
        first = medians(runs, {who: partial(first_sight, who) for who in _COMMANDS})
        yield Row(f"{work}, first sight", first["ours"], first["peer"], times=4)
        peak = medians(runs, {who: partial(memory, who) for who in _COMMANDS})
        yield Row(f"{work}, first sight: peak memory", peak["ours"], peak["peer"], unit="MB", under=100)
        _require_same_answer(world)  # which also leaves the stored offsets
        again = medians(runs, {who: partial(after_append, who) for who in _COMMANDS})
        _require_same_answer(world)
        yield Row(f"{work}, after an append to each", again["ours"], again["peer"], times=10)


def _append_turn(paths: list[Path], turn: int) -> None:
    for path in paths:
        asked = call(f"late-{turn}", _LATER - 2, session=path.stem, command=f"make step-{turn}")
        with path.open("ab") as file:
            file.write(jsonl(asked, result(f"late-{turn}", _LATER - 1, session=path.stem)))


def _require_same_answer(world: World) -> None:
    peer, ours = (json.loads(world.run(*argv).stdout)["sessions"] for argv in _COMMANDS.values())
    assert len(ours) == _TRANSCRIPTS
    assert ours == peer, "the two programs disagree, so their times cannot be compared"
