"""`ecc send`."""

import sys
from typing import Annotated

import typer

from ecc_cli.arguments import AllFlag, targeted
from ecc_cli.output import JsonFlag, print_json, print_lines
from ecc_orch import messages, operations
from ecc_orch.supervisor import client
from ecc_state.errors import EccError
from ecc_state.store import Store


def command(
    words: Annotated[list[str], typer.Argument(metavar="[WORKER|SESSION] TEXT", help="TEXT may be - for stdin.")],
    everything: AllFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Queue a message for a worker, or for the live workers of a session or of all.

    It is delivered once and whole: to an agent between its turns, to a command as lines of input, and never while a
    dialog is open. An agent that had completed takes it up as further work.

    \b
    Examples:
      ecc send api "Use the existing session helper"
      ecc send --all "Rebase on main before you report"
      pytest 2>&1 | tail -n 40 | ecc send api -
    """
    if len(words) != (1 if everything else 2):
        raise EccError("give a worker and the text, or --all and the text", "put the text in quotes")
    text = words[-1]
    if text == "-":
        most = messages.MAX_BYTES * 2 + 4  # with CRLF and a byte-order mark
        if len(given := sys.stdin.buffer.read(most)) == most:
            raise messages.too_long()
        text = given.decode("utf-8-sig", errors="replace")
        if "\0" in text:
            raise EccError("the message is not UTF-8 text", "save it as UTF-8")
    with Store.open() as store:
        client.freshen(store)
        chosen = targeted(
            store,
            words[:-1],
            everything,
            lambda worker: (worker.active or worker.pid is not None) and not worker.pipeline,
        )
        if not chosen:
            raise EccError("none of those workers is live", "name one to reach an agent that has ended")
        told = operations.send(store, chosen, text)
    if as_json:
        print_json({"queued": [worker.id for worker in chosen]})
    else:
        print_lines(told)
