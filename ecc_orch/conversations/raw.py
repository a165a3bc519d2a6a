"""A conversation as its agent has it, unredacted."""

from collections.abc import Iterator
from pathlib import Path

from ecc_orch.conversations.formats import format_of


def raw_transcript(agent: str, transcript: str, conversation_id: str) -> Iterator[bytes]:
    """Line by line. Raises OSError."""
    if exported := format_of(agent).export(Path(transcript), conversation_id):
        yield b'{"info":%b,"messages":[%b]}\n' % (exported[0], b",".join(exported[1]))
    else:
        with open(transcript, "rb") as file:
            yield from file
