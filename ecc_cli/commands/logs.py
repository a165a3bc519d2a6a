"""`ecc logs`."""

import sys
import time
from collections import deque
from typing import Annotated

import typer

from ecc_cli.arguments import WorkerName
from ecc_orch.lookup import one_worker
from ecc_orch.output_log import LogReader, pane_text
from ecc_orch.supervisor.client import freshen
from ecc_state import workers
from ecc_state.errors import EccError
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
        if worker.tree == "purged":
            raise EccError(f"`ecc gc` has dropped the output of {worker.id}")
        screen = "" if follow else pane_text(worker)
        earlier = f"{screen}\n".splitlines(keepends=True) if screen else log.read(final=not follow)
        sys.stdout.writelines(earlier if lines is None else deque(earlier, lines))
        while follow:
            freshen(store)
            follow = workers.get(store, worker.uid).active
            sys.stdout.flush()
            time.sleep(_FOLLOW_SECONDS)
            sys.stdout.writelines(log.read(final=not follow))
