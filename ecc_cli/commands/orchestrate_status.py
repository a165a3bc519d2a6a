"""`ecc orchestrate:status`."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby
from pathlib import Path
from typing import Annotated

import typer

from ecc_cli.commands.session_inspect import record_or_warn
from ecc_cli.output import JsonFlag, as_json, print_lines, write_report
from ecc_orch.supervisor.client import freshen
from ecc_orch.views.orchestration import inspect_target
from ecc_orch.views.workers import describe
from ecc_state import workers
from ecc_state.store import Row, Store


def command(
    target: Annotated[str | None, typer.Argument(metavar="[PLAN|SESSION]", help="Print its snapshot.")] = None,
    write: Annotated[Path | None, typer.Option(help="Also save the JSON to this file.")] = None,
    json_wanted: JsonFlag = False,
) -> None:
    """With a plan or a name: print the session's JSON snapshot. Without: show every session that is up.

    \b
    Examples:
      ecc orchestrate:status
      ecc orchestrate:status login --write snapshot.json
    """
    with Store.open() as store:
        freshen(store)
        document = inspect_target(store, target) if target else _overview(store)
    if target:
        record_or_warn(document)
    if write:
        write_report(write, as_json(document) + "\n")
    if target or json_wanted:
        print(as_json(document))
    else:
        print_lines(_lines(document) if document["sessions"] else ["No orchestration sessions are up."])


def _overview(store: Store) -> Row:
    from ecc_orch.views.changes import progress

    standing = sorted(workers.standing(store), key=lambda worker: worker.session_id)
    with ThreadPoolExecutor() as pool:
        described = list(pool.map(lambda worker: describe(worker) | progress(worker), standing))
    grouped = groupby(described, lambda worker: worker["session"])
    return {"sessions": [{"id": session, "workers": list(members)} for session, members in grouped]}


def _lines(document: Row) -> Iterator[str]:
    for session in document["sessions"]:
        yield f"Session: {session['id']}"
        for worker in session["workers"]:
            yield f"  - {worker['name']} {worker['state']}" + (f": {worker['reason']}" if worker["reason"] else "")
            yield f"    Branch: {worker['branch']}"
            counts = f"{worker['commits']} commits, {worker['uncommitted']} uncommitted files"
            yield f"    Worktree: {worker['worktree']} ({'missing' if worker['commits'] is None else counts})"
            yield from (f"    | {line}" for line in worker["lastLines"])
