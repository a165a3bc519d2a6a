"""`ecc compare`."""

from typing import Annotated

import typer

from ecc_cli.output import JsonFlag, print_json, print_lines, table
from ecc_orch.lookup import select
from ecc_orch.supervisor.client import freshen
from ecc_orch.views.landing import comparison
from ecc_state.store import Store


def command(
    session: Annotated[str, typer.Argument(metavar="SESSION", help="The session whose tries to compare.")],
    as_json: JsonFlag = False,
) -> None:
    """Put tries at one task side by side: check result, size of the change, and tokens.

    \b
    Examples:
      ecc run --agent claude --tries 3 --check "pytest -q" --wait "fix the flaky test"
      ecc compare run-1
    """
    with Store.open() as store:
        freshen(store)
        found = select(store, [session])
    rows = comparison([worker for worker in found if worker.spec.try_of is not None] or found)
    if as_json:
        print_json({"tries": rows})
        return
    cells = [
        [
            row["id"] + (" (picked)" if row["picked"] else ""),
            *(str(row[key] or "-") for key in ("agent", "state", "check")),
            f"{row['files']} files +{row['added']} -{row['removed']}",
            *(str(row[key] or "-") for key in ("tokens", "cost")),
        ]
        for row in rows
    ]
    print_lines(table([("WORKER", "AGENT", "STATE", "CHECK", "CHANGE", "TOKENS", "COST"), *cells]))
