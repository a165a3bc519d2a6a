"""`ecc conflicts`."""

from ecc_cli.arguments import OptionalTarget
from ecc_cli.output import JsonFlag, note, print_json, print_lines
from ecc_orch.lookup import select
from ecc_orch.supervisor import client
from ecc_orch.views.landing import conflicts
from ecc_state import workers
from ecc_state.store import Store


def command(target: OptionalTarget = None, as_json: JsonFlag = False) -> None:
    """Foresee which workers would conflict with each other or with their target, uncommitted work included.

    The merges are real, and are done in memory. No index and no file is touched.

    \b
    Examples:
      ecc conflicts
      ecc conflicts login --json
    """
    with Store.open() as store:
        uids = [worker.uid for worker in (select(store, [target]) if target else workers.standing(store))]
        unseen = client.call("forecast", uids, timeout=None) if uids else []
        found = conflicts([worker for worker in workers.standing(store) if worker.uid in uids])
    for problem in unseen:
        note(f"warning: could not look at {problem}")
    if as_json:
        print_json({"conflicts": found})
    else:
        print_lines(
            [f"{' and '.join(c['workers'])}: {', '.join(c['files'])}" for c in found] or ["No conflicts foreseen."]
        )
