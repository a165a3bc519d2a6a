"""`ecc ps`."""

import json
import sys
import time
from typing import Annotated

import typer

from ecc_cli.arguments import OptionalTarget
from ecc_cli.output import JsonFlag
from ecc_cli.worker_table import print_workers, status_line, worker_table
from ecc_orch.lookup import select
from ecc_orch.rules.graph import is_in_play
from ecc_orch.supervisor.client import freshen
from ecc_orch.views.workers import by_need, describe
from ecc_state import workers
from ecc_state.records import Worker
from ecc_state.store import Store

_WATCH_SECONDS = 0.5


def command(
    target: OptionalTarget = None,
    everything: Annotated[bool, typer.Option("--all", help="Include workers that were torn down.")] = False,
    watch: Annotated[bool, typer.Option("--watch", help="Refresh until interrupted; JSON is one line each.")] = False,
    short: Annotated[bool, typer.Option("--short", help="One line of counts, for a tmux status line.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """List workers, those that need you first.

    \b
    Examples:
      ecc ps
      ecc ps login --watch
      tmux set -g status-right '#(ecc ps --short)'
      ecc ps --json | jq '.workers[] | select(.attention)'
    """
    with Store.open() as store:
        if short:
            print(status_line(_listed(store, target, everything)))
            return
        if not watch:
            print_workers(_listed(store, target, everything), as_json=as_json)
            return
        shown = None
        while True:
            found = _listed(store, target, everything)
            view = json.dumps({"workers": list(map(describe, by_need(found)))}) if as_json else worker_table(found)
            if view != shown:
                print("\x1b[H\x1b[2J" if sys.stdout.isatty() and not as_json else "", view, sep="", flush=True)
                shown = view
            time.sleep(_WATCH_SECONDS)


def _listed(store: Store, target: str | None, everything: bool) -> list[Worker]:
    freshen(store)
    found = select(store, [target]) if target else workers.every(store) if everything else workers.watched(store)
    return [worker for worker in found if everything or is_in_play(worker)]
