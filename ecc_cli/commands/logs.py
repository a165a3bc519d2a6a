"""`ecc logs`."""

import sys
import time
from collections import deque
from typing import Annotated

import typer

from ecc_cli.arguments import WorkerName
from ecc_orch.lookup import one_worker
from ecc_orch.output_log import LogReader
from ecc_orch.supervisor.client import freshen
from ecc_state import workers
from ecc_state.records import Worker
from ecc_state.store import Store

_FOLLOW_SECONDS = 0.2


def command(
    name: WorkerName,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Keep printing until the worker ends.")] = False,
    lines: Annotated[int | None, typer.Option("--lines", "-n", min=0, help="Only the last N lines.")] = None,
) -> None:
    """Print a worker's output as plain text. It is kept after a crash, a reboot or a teardown.

    \b
    Examples:
      ecc logs api -n 50
      ecc logs login/api -f
    """
    with Store.open() as store:
        worker = one_worker(store, name)
        log = LogReader(worker)
        earlier = (None if follow else _screen(worker)) or log.read(final=not follow)
        sys.stdout.writelines(earlier if lines is None else deque(earlier, lines))
        while follow:
            freshen(store)
            follow = workers.get(store, worker.uid).active
            sys.stdout.flush()
            time.sleep(_FOLLOW_SECONDS)
            sys.stdout.writelines(log.read(final=not follow))


def _screen(worker: Worker) -> list[str] | None:
    """An interactive agent keeps redrawing, so its pane reads better than its raw output."""
    if not (worker.spec.agent and worker.spec.mode == "interactive" and worker.standing):
        return None
    from ecc_orch.system.tmux import TmuxError, tmux_at

    tmux = tmux_at(worker.tmux_socket)
    try:
        pane = tmux.pane_of(worker.uid)
        text = tmux.screen(pane, history=True) if pane and not pane.dead else ""
    except TmuxError:
        return None
    return [line.rstrip() + "\n" for line in text.strip("\n").splitlines()]
