"""`ecc stop`."""

from ecc_cli.acting import carry_out
from ecc_cli.arguments import AllFlag, Targets, targeted_in_play
from ecc_cli.output import JsonFlag
from ecc_cli.worker_table import print_workers
from ecc_state.store import Store


def command(names: Targets = None, everything: AllFlag = False, as_json: JsonFlag = False) -> None:
    """End workers' processes, detached children too. Nothing is deleted.

    Each process gets SIGTERM, and SIGKILL five seconds later.

    \b
    Examples:
      ecc stop login/api
      ecc stop --all
    """
    with Store.open() as store:
        chosen = targeted_in_play(store, names, everything)
        print_workers(carry_out(store, chosen, "stop", None), as_json=as_json)
