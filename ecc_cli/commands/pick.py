"""`ecc pick`."""

from ecc_cli.arguments import WorkerName
from ecc_cli.output import print_lines
from ecc_orch.lookup import one_worker
from ecc_orch.merging import pick
from ecc_orch.supervisor.client import freshen
from ecc_state.store import Store


def command(name: WorkerName) -> None:
    """Choose one of several tries. It is the one that dependents build on and `ecc merge` lands.

    The others stay as they are until you tear them down.

    \b
    Examples:
      ecc pick login/api-2
    """
    with Store.open() as store:
        worker = one_worker(store, name)
        pick(store, worker)
        freshen(store)
    print_lines([f"Picked {worker.id}."])
