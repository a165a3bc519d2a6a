"""`ecc top`."""

import sys

from ecc_cli.arguments import OptionalTarget
from ecc_orch.lookup import select
from ecc_state.errors import EccError
from ecc_state.store import Store


def command(target: OptionalTarget = None) -> None:
    """Watch and steer workers in the terminal, those that need you first.

    It shows the chosen worker's output or diff. Single keys attach, send a message, answer a gate, stop, restart and
    merge; ? lists them.

    \b
    Examples:
      ecc top
      ecc top login
    """
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise EccError("cannot show the dashboard without a terminal", "`ecc ps` prints the same list")
    with Store.open() as store:
        select(store, [target] if target else [])  # a wrong name is told before the screen is taken over

    from ecc_cli.top.app import run

    run(target)
