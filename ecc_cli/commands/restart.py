"""`ecc restart`."""

import typer

from ecc_cli.acting import carry_out, follow_start
from ecc_cli.arguments import AllFlag, Targets, targeted
from ecc_cli.output import JsonFlag, note
from ecc_cli.worker_table import print_workers
from ecc_orch.rules.progress import ended_badly
from ecc_orch.supervisor.client import freshen
from ecc_state import workers
from ecc_state.store import Store


def command(names: Targets = None, everything: AllFlag = False, as_json: JsonFlag = False) -> None:
    """Start workers again in the worktrees they have. An agent goes on with its conversation.

    A session, or --all, means its failed, stopped and interrupted workers. To restart one that is running or has
    completed, name it.

    \b
    Examples:
      ecc restart login/api
      ecc restart --all
    """
    with Store.open() as store:
        freshen(store)
        chosen = targeted(store, names, everything, ended_badly)
        if not chosen and not as_json:
            note("Nothing to restart: none of those workers is failed, stopped or interrupted.")
            return
        all_started = follow_start(store, carry_out(store, chosen, "restart", None), [])
        print_workers([workers.get(store, worker.uid) for worker in chosen], as_json=as_json)
    raise typer.Exit(0 if all_started else 1)
