"""`ecc attach`."""

import os
import shlex
import sys

from ecc_cli.arguments import OptionalTarget
from ecc_cli.output import note
from ecc_orch.lookup import select
from ecc_orch.supervisor.client import freshen
from ecc_orch.views.workers import by_need
from ecc_state import workers
from ecc_state.errors import EccError
from ecc_state.records import Worker
from ecc_state.store import Store


def command(target: OptionalTarget = None) -> None:
    """Go to a worker's tmux pane. Given a session or nothing, go to the worker that needs you most.

    Leave again with tmux's detach key, by default Ctrl-b d.

    \b
    Examples:
      ecc attach login/api
      ecc attach
    """
    with Store.open() as store:
        freshen(store)
        found = by_need(select(store, [target]) if target else workers.standing(store))
    if not found:
        raise EccError("there are no workers to attach to", "start some with `ecc run`")
    worker = found[0]
    argv = way_to(worker)
    if not sys.stdin.isatty():
        raise EccError(f"cannot attach to {worker.id} without a terminal", f"in one, run: {shlex.join(argv)}")
    if worker.is_away:
        note(shlex.join(argv))
    os.execvp(argv[0], argv)


def way_to(worker: Worker) -> list[str]:
    """The command that brings this terminal to the worker's pane."""
    from ecc_orch.system.tmux import tmux_at

    if worker.is_away and (there := worker.away.whereabouts):
        # The host says where it is, and never what is run.
        attach = ["env", f"ECC_HOME={there.home}", f"/{there.home.lstrip('/')}/bin/ecc", "attach", "--", there.worker]
        return ["ssh", "-t", "--", there.ssh, shlex.join(attach)]
    tmux = tmux_at(worker.tmux_socket)
    pane = tmux.pane_of(worker.uid)
    if pane is None:
        raise EccError(f"{worker.id} has no pane; it is {worker.state}", f"`ecc logs {worker.id}` shows its output")
    return tmux.attach_argv(pane)
