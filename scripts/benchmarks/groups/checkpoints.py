"""What the hooks add to a commit, and reading many checkpoints."""

import json
import sys
from collections.abc import Iterator
from functools import partial
from itertools import count

from scripts.benchmarks.measuring import MB, medians, seconds
from scripts.benchmarks.rows import Row
from tests.support.chats import Chat
from tests.support.world import World
from tests.transcripts.generate import write_realistic

_SIZES_MB = (1, 200)
_COUNTS = (1000, 10_000)
_HOOK_CALLS = 2  # prepare-commit-msg and post-commit


def measure(runs: int) -> Iterator[Row]:
    for size in _SIZES_MB:
        with World() as world:
            yield from _committing(world, size, runs * 3)
    for number in _COUNTS:
        with World() as world:
            last = _many_checkpoints(world, number)
            for name, arguments in {"list": ["list"], "show ID": ["show", last], "show HEAD": ["show"]}.items():
                took = medians(runs, {"ours": partial(seconds, partial(world.json, "checkpoint", *arguments))})
                yield Row(f"`checkpoint {name}`, {number:,} checkpoints", took["ours"])
            assert world.json("checkpoint", "list")["totalCount"] == number


def _committing(world: World, size: int, runs: int) -> Iterator[Row]:
    plain = world.make_repo(world.root / "code/plain")
    world.make_repo()
    world.ecc("enable")
    chat, turns, writing = Chat(world).ask("Begin"), count(), []
    opening = chat.path.read_bytes()
    write_realistic(chat.path, size * MB)
    chat.path.write_bytes(opening + chat.path.read_bytes())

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


def _many_checkpoints(world: World, number: int) -> str:
    """As many commits, each linked to a checkpoint in the ref store. Returns the last."""
    world.make_repo()
    stream = []
    for index in range(number):
        checkpoint = f"{index * 2654435761:012x}"[-12:]
        session = {"session_id": f"s{index}", "agent": "Claude Code", "token_usage": {"input_tokens": index}, "ecc": {}}
        files = {
            "metadata.json": json.dumps({"sessions": [{"metadata": "/0/metadata.json"}]}),
            "0/metadata.json": json.dumps(session),
            "0/prompt.txt": f"Task {index}",
        }
        who = f"committer A <a@example.com> {1_700_000_000 + index} +0000"
        stream += [f"commit refs/entire/checkpoints/{checkpoint[-2:]}/{checkpoint}", who, "data 0"]
        stream += [f"M 100644 inline {name}\ndata {len(text)}\n{text}" for name, text in files.items()]
        stream += ["commit refs/heads/main", who, f"data <<END\nChange\n\nEntire-Checkpoint: {checkpoint}\nEND"]
        stream += [] if index else ["from refs/heads/main^0"]
    world.git("fast-import", "--quiet", stdin="\n".join(stream) + "\n")
    return checkpoint
