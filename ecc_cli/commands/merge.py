"""`ecc merge`."""

from typing import Annotated

import typer

from ecc_cli.acting import reassuring
from ecc_cli.arguments import AllFlag, Targets, targeted
from ecc_cli.output import NEEDS_OPERATOR, JsonFlag, note, print_json, print_lines
from ecc_orch import merging
from ecc_orch.lookup import resolve
from ecc_orch.requests import as_they_settle
from ecc_orch.rules.graph import is_due_down, is_due_to_merge
from ecc_orch.supervisor import client
from ecc_state.records import HAND_BACKS, MergeOrder, SeedPolicy, Worker
from ecc_state.store import Row, Store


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
        merging.pick_named(store, [found for name in names or [] if isinstance(found := resolve(store, name), Worker)])
        list(as_they_settle(store, chosen, lambda worker: not (worker.request or is_due_down(worker)), client.sync))
        queued, held = merging.enqueue(store, chosen, order)
        client.freshen(store)
        results = []
        for worker in as_they_settle(
            store, queued, lambda worker: not (is_due_to_merge(worker) or worker.request), client.sync
        ):
            results.append(_result(worker))
            if as_json:
                note(f"[{len(results)}/{len(queued)}] {worker.id}")
            else:
                _show(results[-1])
    for worker_id, reason in held.items():
        results.append(
            {"id": worker_id, "merged": False, "into": None, "reason": reason, "hint": None, "handedBack": False}
        )
        if not as_json:
            _show(results[-1])
    if as_json:
        print_json({"workers": results})
    elif not results:
        print("Nothing to merge.")
    raise typer.Exit(0 if all(result["merged"] for result in results) else NEEDS_OPERATOR)


def _result(worker: Worker) -> Row:
    refusal = worker.refusal
    merged = bool(worker.merged) and worker.merge_order is None and refusal is None
    return {
        "id": worker.id,
        "merged": merged,
        "into": worker.landings[-1].into.removeprefix("refs/heads/") if merged and worker.landings else None,
        "reason": None
        if merged
        else refusal.message
        if refusal
        else worker.reason or "it has more to do, and is merged when it completes",
        "hint": refusal.hint if refusal and worker.merge_order is None else None,
        "handedBack": bool(refusal and worker.merge_order),
    }


def _show(result: Row) -> None:
    verdict = "handed back to its agent" if result["handedBack"] else "held back"
    lines = [
        f"{result['id']}: merged" + (f" into {result['into']}" if result["into"] else "")
        if result["merged"]
        else f"{result['id']}: {verdict}: {result['reason']}"
    ]
    print_lines([*lines, f"  hint: {result['hint']}"] if result["hint"] else lines)
