"""`session tokens` on a large transcript, at first sight and after an append, beside ccusage."""

import json
import shutil
from collections.abc import Iterator
from functools import partial
from itertools import count

from scripts.benchmarks.measuring import MB, medians, peak_mb, seconds
from scripts.benchmarks.rows import Row
from tests.support.world import ECC, World, npm_program
from tests.transcripts.generate import append_realistic, write_realistic

_SIZE_MB = 200
_SESSION = "5e551011-0000-4000-8000-000000000001"
_LATER_STEP = 10**6  # past every generated line


def measure(runs: int) -> Iterator[Row]:
    commands = {
        # The only session there is. `--id` is slower, because it prints every request.
        "peer": (npm_program("ccusage"), "claude", "session", "--json", "--offline"),
        "ours": (ECC, "session", "tokens", _SESSION, "--json"),
    }
    with World() as world:
        world.make_repo()
        path = world.home / f".claude/projects/-shop/{_SESSION}.jsonl"
        write_realistic(path, _SIZE_MB * MB)
        steps = count(_LATER_STEP)

        def forget() -> None:
            if world.state.exists():
                shutil.rmtree(world.state)

        def first_sight(who: str) -> float:
            forget()
            return seconds(lambda: world.run(*commands[who]))

        def memory(who: str) -> float:
            forget()
            return peak_mb(world.spawn(*commands[who]))

        def after_append(who: str) -> float:
            append_realistic(path, next(steps))
            return seconds(lambda: world.run(*commands[who]))

        def require_same_total() -> None:
            peer, ours = (json.loads(world.run(*argv).stdout) for argv in commands.values())
            same = ours["tokens"]["total"] == peer["totals"]["totalTokens"]
            assert same, "the two programs disagree, so their times cannot be compared"

        work = f"`session tokens`, {_SIZE_MB} MB, against ccusage"
        first = medians(runs, {who: partial(first_sight, who) for who in commands})
        yield Row(f"{work}, first sight", first["ours"], first["peer"])
        peak = medians(runs, {who: partial(memory, who) for who in commands})
        yield Row(f"{work}, first sight: peak memory", peak["ours"], peak["peer"], unit="MB")
        require_same_total()  # which also leaves the stored offset
        again = medians(runs, {who: partial(after_append, who) for who in commands})
        require_same_total()
        yield Row(f"{work}, after an append", again["ours"], again["peer"], times=2)
