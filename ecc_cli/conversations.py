"""What the commands about conversations and checkpoints share."""

import sys
from collections.abc import Iterable

from ecc_cli.output import note
from ecc_orch.conversations.formats import TITLES
from ecc_orch.conversations.place import Place
from ecc_state.errors import EccError
from ecc_state.store import Row, Store


def agent_called(name: str) -> str:
    from ecc_orch.agents.registry import ALIASES

    agent = ALIASES.get(name.lower(), name.lower())
    if agent not in TITLES:
        raise EccError(f'ecc cannot read the conversations of "{name}"', f"use one of: {', '.join(TITLES)}")
    return agent


def write_waiting_checkpoints(store: Store, place: Place | None) -> None:
    from ecc_orch.checkpoints.catching_up import write_waiting

    for problem in write_waiting(store, place) if place else ():
        note(f"warning: {problem.with_hint}")


def refuse_both(**flags: object) -> None:
    if all(flags.values()):
        raise EccError(" and ".join(f"--{name.replace('_', '-')}" for name in flags) + " cannot be combined")


def print_transcript(pieces: Iterable[bytes]) -> None:
    """Byte for byte, except that on a terminal a control code cannot drive it."""
    if not sys.stdout.isatty():
        sys.stdout.buffer.writelines(pieces)
        return
    from ecc_state.text import one_line

    for piece in pieces:
        sys.stdout.write("\n".join(map(one_line, piece.decode(errors="replace").split("\n"))))


def tokens_and_cost(row: Row) -> str:
    return f"{row['tokens']['total']:,} ({row['cost']})" if row.get("tokens") else "-"


def short_time(iso_time: str) -> str:
    return iso_time[:16].replace("T", " ")
