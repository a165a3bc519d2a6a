"""Generated Claude Code projects whose conversations repeat replies, fork and delegate, with the true totals."""

import random
from collections import Counter, defaultdict
from itertools import count

from ecc_state.clock import iso
from tests.transcripts.generate import START, jsonl

MODELS = ("claude-sonnet-4-5", "claude-opus-4-6", "claude-haiku-4-5")
FORKS = ("marked", "verbatim", "renamed")


def copied(lines, session, how):
    """`marked` is what Claude Code writes; `renamed` leaves no trace of the parent."""
    if how == "verbatim":
        return list(lines)
    origin = (lambda line: {"requestSessionId": line["sessionId"]}) if how == "marked" else (lambda line: {})
    return [(origin(line) if line["type"] == "assistant" else {}) | line | {"sessionId": session} for line in lines]


def write_project(folder, seed, request_ids=True):
    """Returns what each conversation really used, with its subagents, by kind of token."""
    chance, numbers = random.Random(seed), count()
    truth, files = defaultdict(Counter), {}

    def talk(session, turns, **extra):
        for _ in range(turns):
            number = next(numbers)
            common = {"sessionId": session, "timestamp": iso(START + number), "version": "2.1.358", **extra}
            yield {"type": "user", "uuid": f"u{number}", "message": {"role": "user", "content": "Go on"}, **common}
            used = Counter({kind: chance.randint(1, 9000) for kind in ("input", "output", "cache_read", "cache_write")})
            truth[session] += used
            hour = chance.choice((0, used["cache_write"]))
            usage = {
                "input_tokens": used["input"],
                "cache_read_input_tokens": used["cache_read"],
                "cache_creation_input_tokens": used["cache_write"],
                "cache_creation": {
                    "ephemeral_5m_input_tokens": used["cache_write"] - hour,
                    "ephemeral_1h_input_tokens": hour,
                },
            }
            message = {"id": f"msg_{number}", "role": "assistant", "model": chance.choice(MODELS), "content": []}
            common |= {"requestId": f"req_{number}"} if request_ids else {}
            for block, output in enumerate(
                [chance.choice((1, used["output"]))] * chance.randint(0, 2) + [used["output"]]
            ):
                reading = message | {"usage": usage | {"output_tokens": output}}
                yield {"type": "assistant", "uuid": f"a{number}-{block}", "message": reading, **common}

    for family in range(4):
        how, members = chance.choice(FORKS), []
        for member in range(chance.randint(1, 4)):
            session = f"{seed:08x}-0000-4000-8000-{family:06}{member:06}"
            history = copied(files[chance.choice(members)], session, how) if members else []
            members.append(f"{session}.jsonl")
            lines = files[members[-1]] = history + list(talk(session, chance.randint(1, 12)))
            for agent in range(chance.randint(0, 2)):
                replay = [line | {"isSidechain": True} for line in lines] if chance.random() < 0.5 else []
                own = talk(session, chance.randint(1, 5), isSidechain=True)
                files[f"{session}/subagents/agent-{agent}.jsonl"] = [*replay, *own]
    for name, lines in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(jsonl(*lines))
    return dict(truth)
