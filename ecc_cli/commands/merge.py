"""`ecc merge`."""

from typing import Annotated

import typer

from ecc_cli.acting import reassuring
from ecc_cli.arguments import AllFlag, Targets, targeted
from ecc_cli.output import NEEDS_OPERATOR, JsonFlag, note, print_json, print_lines
from ecc_orch import operations
from ecc_orch.lookup import resolve
from ecc_orch.supervisor import client
from ecc_state.records import HAND_BACKS, MergeOrder, SeedPolicy, Worker
from ecc_state.store import Store


def command(
    names: Targets = None,
    everything: AllFlag = False,
    into: Annotated[str | None, typer.Option(help="The branch to land on. By default the one launched from.")] = None,
    check: Annotated[
        str | None, typer.Option(help="Run this on each merged result, instead of the plan's checks.")
    ] = None,
    squash: Annotated[bool, typer.Option("--squash", help="One commit for each worker.")] = False,
    seeds: Annotated[SeedPolicy, typer.Option(help="What to do about edits to seeded files.")] = "hold",
    hand_back: Annotated[
        bool, typer.Option("--hand-back", help="Have agents mend what is held, then merge it.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Merge completed workers, in dependency order. The target moves only to a result that passed its check.

    What conflicts or fails is held back with the reason while the rest lands. Your uncommitted edits stay, and nothing
    is pushed. Exits 0 if all is merged, and 2 if some is held back.

    \b
    Examples:
      ecc merge login
      ecc merge login/api --squash --check "pytest -q"
      ecc merge login --hand-back; ecc wait login
    """
    order = MergeOrder(into, check, squash, seeds, HAND_BACKS if hand_back else 0)
    with Store.open() as store, reassuring():
        client.freshen(store)
        chosen = targeted(store, names, everything)
        named = [found for name in names or [] if isinstance(found := resolve(store, name), Worker)]
        results = []
        for result in operations.merge(store, chosen, order, named):
            results.append(result)
            if as_json:
                note(operations.merge_in_words(result))
            else:
                print_lines([operations.merge_in_words(result), *[f"  hint: {result['hint']}"] * bool(result["hint"])])
    if as_json:
        print_json({"workers": results})
    elif not results:
        print("Nothing to merge.")
    raise typer.Exit(0 if all(result["merged"] for result in results) else NEEDS_OPERATOR)
