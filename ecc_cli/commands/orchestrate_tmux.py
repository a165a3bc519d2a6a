"""`ecc orchestrate:tmux`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from ecc_cli.acting import launch
from ecc_cli.output import JsonFlag, print_json, print_lines, table
from ecc_cli.plans import ApproveFlag, get_approval
from ecc_cli.worker_table import print_workers
from ecc_orch.launch.order import Order, order_from_here
from ecc_orch.plans.plan import load_plan
from ecc_orch.supervisor.client import freshen
from ecc_state import workers
from ecc_state.errors import EccError
from ecc_state.records import Worker
from ecc_state.store import Row, Store


def command(
    plan_file: Annotated[Path | None, typer.Argument(metavar="[PLAN]", help="A JSON or TOML plan.")] = None,
    execute: Annotated[bool, typer.Option("--execute", help="Launch the plan, as `ecc run` does.")] = False,
    write_only: Annotated[bool, typer.Option("--write-only", help="Write only the coordination files.")] = False,
    force: ApproveFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """With a plan: print a JSON dry run, write its files, or launch it. Without: show the tmux layout.

    \b
    Examples:
      ecc orchestrate:tmux
      ecc orchestrate:tmux plan.json --execute
    """
    if plan_file is None:
        if execute or write_only:
            raise EccError("--execute and --write-only need a plan", "ecc orchestrate:tmux plan.json --execute")
        _show_layout(as_json)
        return
    loaded = load_plan(plan_file)
    order = order_from_here(loaded)
    if execute and not write_only:
        get_approval(loaded.defaults, force=force)
        _execute(order, as_json)
        return

    from ecc_orch.launch.accept import preview
    from ecc_orch.launch.coordination import write_files
    from ecc_orch.views.preview import preview_document

    with Store.open() as store:
        planned = preview(store, order, check=False)
    document = preview_document(planned, plan_file)
    if write_only:
        for worker in planned:
            write_files(worker, launching=False)
    if write_only and not as_json:
        print_lines([f"Wrote orchestration files to {document['coordinationDir']}"])
    else:
        print_json(document)


def _execute(order: Order, as_json: bool) -> None:
    started, all_started = launch(order)
    if as_json:
        print_workers(started, as_json=True)
    elif all_started:
        name = next((pane["tmuxSession"] for pane in _panes(started)), started[0].session_id)
        print_lines(
            [
                f"Started tmux session '{name}' with {len(started)} worker panes.",
                f"Coordination files: {Path(started[0].coordination).parent}",
                f"Attach with: ecc attach {shlex.quote(started[0].session_id)}",
            ]
        )
    raise typer.Exit(0 if all_started else 1)


def _panes(found: list[Worker]) -> list[Row]:
    from ecc_orch.system.tmux import tmux_at

    by_uid = {pane.worker: pane for socket in {w.tmux_socket for w in found} for pane in tmux_at(socket).panes()}
    return [
        {
            "worker": worker.id,
            "state": worker.state,
            "tmuxSession": pane.session_name,
            "window": int(pane.window_index),
            "pane": pane.id,
            "socket": worker.tmux_socket,
            "worktree": worker.worktree,
        }
        for worker in found
        if (pane := by_uid.get(worker.uid))
    ]


def _show_layout(as_json: bool) -> None:
    with Store.open() as store:
        freshen(store)
        panes = _panes(workers.standing(store))
    if as_json:
        print_json({"panes": panes})
        return
    rows = [(f"{p['tmuxSession']}:{p['window']}", p["pane"], p["worker"], p["state"], p["worktree"]) for p in panes]
    print_lines(
        table([("WINDOW", "PANE", "WORKER", "STATE", "WORKTREE"), *rows]) if rows else ["No worker has a pane."]
    )
