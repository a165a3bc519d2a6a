"""A long conversation, and a long line of checkpoints."""

import json
from pathlib import Path

from scripts.benchmarks.measuring import MB
from tests.support.chats import Chat
from tests.support.world import World
from tests.transcripts.generate import write_realistic


def long_chat(world: World, size_mb: int, folder: Path | None = None) -> Chat:
    chat: Chat = Chat(world, folder).ask("Begin")
    opening = chat.path.read_bytes()
    write_realistic(chat.path, size_mb * MB)
    chat.path.write_bytes(opening + chat.path.read_bytes())
    return chat


def many_checkpoints(world: World, number: int) -> str:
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
        stream += [f"M 100644 inline app.py\ndata <<END\nprint({index})\nEND"]
    world.git("fast-import", "--quiet", stdin="\n".join(stream) + "\n")
    world.git("reset", "-q", "--hard")
    return checkpoint
