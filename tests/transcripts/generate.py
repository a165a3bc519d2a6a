"""Claude Code transcripts for tests and benchmarks: single records, and large files with a realistic mix of lines."""

import json
import random
from pathlib import Path

from ecc_state.clock import epoch, iso

START = epoch("2026-03-02T09:00:00Z")


def record(kind, at, content, session="s1", stop_reason=None, **extra):
    """`at` is seconds after START."""
    message = {"role": kind, "content": content, **({"stop_reason": stop_reason} if stop_reason else {})}
    return {"type": kind, "message": message, "timestamp": iso(START + at), "sessionId": session, **extra}


def call(call_id, at=0, name="Bash", session="s1", **given):
    return record("assistant", at, [{"type": "tool_use", "id": call_id, "name": name, "input": given}], session)


def result(call_id, at=1, output="ok", session="s1", **extra):
    return record("user", at, [{"tool_use_id": call_id, "type": "tool_result", "content": output}], session, **extra)


def jsonl(*records):
    return b"".join(json.dumps(item, separators=(",", ":"), ensure_ascii=False).encode() + b"\n" for item in records)


def write_realistic(path: Path, size: int, seed: int = 0) -> None:
    """A healthy conversation of at least `size` bytes, whose id is the file's stem. Lines average about 2 KB."""
    chance = random.Random(seed)
    words = [
        "def",
        "return",
        "self.value",
        '"text"',
        "import",
        "café",
        "=",
        "if",
        "(x, y):",
        "items[0]",
        "error",
        "the",
    ]
    source = "\n".join("    " + " ".join(chance.choices(words, k=chance.randint(3, 12))) for _ in range(5000))

    def text(typical):
        start = chance.randrange(len(source) // 2)
        return source[start : start + min(int(chance.lognormvariate(0, 1.1) * typical) + 1, 60_000)]

    path.parent.mkdir(parents=True, exist_ok=True)
    with open(path, "wb") as file:
        step = 0
        while file.tell() < size:
            file.write(jsonl(*(_dress(item, path.stem, step, chance) for item in _step(step, text, chance))))
            step += 1


def append_realistic(path: Path, step: int) -> None:
    """One more request with its tool call. Each `step` must be new to the file."""
    chance = random.Random(step)
    with open(path, "ab") as file:
        items = _step(step, lambda typical: "x" * typical, chance)
        file.write(jsonl(*(_dress(item, path.stem, step, chance) for item in items)))


def _step(step, text, chance):
    at, call_id = step * 4.0, f"toolu_{chance.getrandbits(80):020x}"
    name = chance.choice(["Bash", "Bash", "Read", "Read", "Edit", "Grep"])
    file = f"/home/dev/shop/src/module_{step % 97}.py"
    given = {
        "Bash": {"command": f"pytest -q -k case_{step}", "description": "Run the tests"},
        "Read": {"file_path": file},
        "Edit": {"file_path": file, "old_string": text(200), "new_string": text(300)},
        "Grep": {"pattern": f"name_{step}", "path": "src"},
    }[name]
    output = text(3000 if name == "Read" else 600)
    if step % 25 == 0:
        yield record("user", at, text(200))
    yield record("assistant", at + 0.5, [{"type": "text", "text": text(250)}], stop_reason="tool_use")
    yield call(call_id, at + 1, name, **given)
    yield result(call_id, at + 2, output, toolUseResult={"stdout": output, "stderr": "", "interrupted": False})
    if step % 3 == 0:
        yield {
            "type": "attachment",
            "attachment": {"type": "reminder", "text": text(200)},
            "timestamp": iso(START + at),
        }


def _dress(item, session, step, chance):
    """Add the fields that Claude Code puts on every line."""
    if item["type"] == "assistant":
        usage = {
            "input_tokens": 150,
            "cache_creation_input_tokens": 50,
            "cache_read_input_tokens": 1000 + step,
            "output_tokens": 20,
            "server_tool_use": {"web_search_requests": 0, "web_fetch_requests": 0},
            "service_tier": "standard",
            "cache_creation": {"ephemeral_1h_input_tokens": 0, "ephemeral_5m_input_tokens": 50},
        }
        item["message"] |= {
            "id": f"msg_{session}_{step}",
            "type": "message",
            "model": "claude-sonnet-4-5",
            "usage": usage,
        }
        item["requestId"] = f"req_{session}_{step}"
    return {
        "parentUuid": f"{chance.getrandbits(144):036x}",
        "isSidechain": False,
        **item,
        "uuid": f"{chance.getrandbits(144):036x}",
        "userType": "external",
        "entrypoint": "cli",
        "cwd": "/home/dev/shop",
        "sessionId": session,
        "version": "2.1.358",
        "gitBranch": "main",
    }
