"""`ecc gc`."""

from typing import Annotated

import typer

from ecc_cli.arguments import OptionalTarget
from ecc_cli.output import JsonFlag, print_error, print_json, print_lines, require_consent
from ecc_orch.lookup import purgeable, select
from ecc_orch.supervisor import client
from ecc_state.errors import EccError
from ecc_state.store import Row, Store


def command(
    target: OptionalTarget = None,
    saved: Annotated[bool, typer.Option("--saved", help="Also drop work of which this is the only copy.")] = False,
    force: Annotated[bool, typer.Option("--force", "-f", help="With --saved: do not ask.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would be dropped.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Drop the saved copies and logs of torn-down workers whose work is all merged. Your branches stay.

    Without a name, it also drops the spare files that make a repeat launch quick.

    \b
    Examples:
      ecc gc
      ecc gc login --saved
    """
    with Store.open() as store:
        named = {worker.id for worker in select(store, [target])} if target else None
        uids = [w.uid for w in purgeable(store) if named is None or w.id in named or w.session_id == target]
    if saved and uids and not (force or dry_run):
        loss = f"the saved work of {len(uids)} torn-down workers would be gone for good"
        require_consent(f"{loss.capitalize()}. Go ahead?", loss)
    options = {"uids": uids, "even_unmerged": saved, "spares": not target, "dry_run": dry_run}
    result = client.call("gc", options, timeout=None)
    errors = result.pop("errors")
    if as_json:
        print_json(result)
    else:
        lines = _lines(result, "would drop" if dry_run else "dropped", saved)
        print_lines(lines or ([] if errors else ["Nothing is saved."]))
    for error in errors:
        print_error(EccError(error))
    if errors:
        raise typer.Exit(1)


def _lines(result: Row, verb: str, even_unmerged: bool) -> list[str]:
    spares = [f"{result['spares']} spare{'s' * (result['spares'] > 1)}"] if result["spares"] else []
    why = "it has unmerged commits, or uncommitted or ignored files, or its repository is gone"
    why = "it is being merged or restored" if even_unmerged else why
    return [f"{verb} {name}" for name in (*result["dropped"], *spares)] + [f"kept {n}: {why}" for n in result["kept"]]
