"""`ecc wait`."""

from typing import Annotated, NoReturn

import typer

from ecc_cli.output import NEEDS_OPERATOR, JsonFlag
from ecc_cli.worker_table import print_workers
from ecc_orch.lookup import select
from ecc_orch.requests import changes
from ecc_orch.rules.progress import anything_can_go_on, went_well
from ecc_orch.supervisor import client
from ecc_state import workers
from ecc_state.errors import EccError
from ecc_state.store import Store


def command(
    target: Annotated[str, typer.Argument(metavar="SESSION|WORKER", help="What to wait for.")],
    timeout: Annotated[float | None, typer.Option(min=0, help="Give up after this many seconds.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Return when nothing can go on unaided.

    Exits 0 if all completed, 2 if any needs you or did not complete, and 1 on a timeout.

    \b
    Examples:
      ecc wait login && ecc down login
      ecc wait login/api --timeout 600
    """
    wait_and_exit(target, timeout, as_json)


def wait_and_exit(target: str, timeout: float | None, as_json: bool) -> NoReturn:
    with Store.open() as store:
        client.freshen(store)
        for _ in changes(store, client.sync, timeout):
            found = select(store, [target])
            if anything_can_go_on(found, workers.standing(store)):
                continue
            client.freshen(store)  # what has just ended may let another start
            found = select(store, [target])
            if not anything_can_go_on(found, workers.standing(store)):
                print_workers(found, as_json=as_json)
                raise typer.Exit(0 if went_well(found) else NEEDS_OPERATOR)
    print_workers(found, as_json=as_json)
    raise EccError(f"timed out after {timeout:g} seconds; the workers go on")
