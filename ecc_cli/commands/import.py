"""`ecc import`."""

from typing import Annotated

import typer

from ecc_cli.conversations import agent_called, write_waiting_checkpoints
from ecc_cli.output import JsonFlag, print_error, print_json, print_lines, table
from ecc_orch.checkpoints.importing import import_one, importable
from ecc_orch.conversations.formats import TITLES
from ecc_orch.conversations.lookup import require_place
from ecc_state.clock import epoch
from ecc_state.errors import EccError, explain
from ecc_state.store import Store


def command(
    agents: Annotated[list[str] | None, typer.Argument(metavar="[AGENT]...", help="By default all four.")] = None,
    session: Annotated[list[str] | None, typer.Option(metavar="ID", help="Only this one. May be repeated.")] = None,
    since: Annotated[str | None, typer.Option(metavar="DATE", help="Only those written since YYYY-MM-DD.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show what would be imported.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Store this repository's past conversations as checkpoints, for inspection. No commit is linked or changed.

    \b
    Examples:
      ecc import --dry-run
      ecc import codex --since 2026-09-01
    """
    place = require_place()
    found = importable(place, list(map(agent_called, agents or ())), _time(since) if since else 0)
    if unknown := set(session or ()) - {one.id for one in found}:
        raise EccError(f'no transcript of "{unknown.pop()}" began in this repository', "see `ecc import --dry-run`")
    results = []
    with Store.open() as store:
        write_waiting_checkpoints(store, place)
        for one in (one for one in found if not session or one.id in session):
            try:
                outcome, checkpoint = import_one(store, place, one, dry_run=dry_run)
            except (EccError, OSError) as error:
                outcome, checkpoint = "failed", None
                print_error(explain(error).about(f"cannot import {one.id}"))
            results.append(
                {"session_id": one.id, "agent": TITLES[one.agent], "outcome": outcome, "checkpoint_id": checkpoint}
            )
    if as_json:
        print_json({"sessions": results})
    else:
        rows = [[cell or "-" for cell in result.values()] for result in results]
        heading = ["SESSION", "AGENT", "OUTCOME", "CHECKPOINT"]
        print_lines(table([heading, *rows]) if rows else [f"No transcript began in {place.worktree}."])
    if any(result["outcome"] == "failed" for result in results):
        raise typer.Exit(1)


def _time(text: str) -> float:
    try:
        return epoch(text)
    except (ValueError, OverflowError) as error:
        raise EccError(f'--since "{text}" is not a date', "write it as YYYY-MM-DD") from error
