"""`ecc run`."""

import os
import re
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from ecc_cli.acting import launch
from ecc_cli.commands.wait import wait_and_exit
from ecc_cli.output import JsonFlag, note, print_json, print_lines, table
from ecc_cli.plans import ApproveFlag, get_approval
from ecc_cli.worker_table import print_workers
from ecc_orch.launch.order import Order, order_from_here
from ecc_orch.plans.plan import load_plan, plan_for_tasks
from ecc_state import workers
from ecc_state.errors import EccError
from ecc_state.store import Row, Store

_FILE_NAME = re.compile(r"\S+\.([jsno]{4}|toml|ya?ml)", re.IGNORECASE)


def command(
    what: Annotated[list[str], typer.Argument(metavar="PLAN | TASK...", help="A JSON or TOML plan, or tasks.")],
    agent: Annotated[str | None, typer.Option(help="Give each task to this agent.")] = None,
    launcher: Annotated[str | None, typer.Option("--command", help="Run this shell command for each task.")] = None,
    name: Annotated[str | None, typer.Option(help="The session's name. For tasks: run-1, run-2, ...")] = None,
    headless: Annotated[bool, typer.Option("--headless", help="No dialogs; the agent exits when done.")] = False,
    permissions: Annotated[str | None, typer.Option(help="ask, edit or full.")] = None,
    model: Annotated[str | None, typer.Option(help="The agent's model.")] = None,
    base: Annotated[str | None, typer.Option(help="Start from this ref instead of HEAD.")] = None,
    seed: Annotated[
        list[str] | None, typer.Option(help="A path, from the checkout's top, to copy in. Repeatable.")
    ] = None,
    setup: Annotated[str | None, typer.Option(help="Run this in each worktree first.")] = None,
    check: Annotated[str | None, typer.Option(help="A command that must pass before a worker is completed.")] = None,
    tries: Annotated[
        str | None, typer.Option(help="Several tries at each task: a number, or agents as in claude,codex.")
    ] = None,
    max_parallel: Annotated[int | None, typer.Option(help="How many may run at once.")] = None,
    host: Annotated[str | None, typer.Option(help="local, any, or the name of a host that has joined.")] = None,
    host_remote: Annotated[str | None, typer.Option(help="The git remote that carries work to hosts.")] = None,
    add: Annotated[bool, typer.Option("--add", help="Add the workers to a session that is up.")] = False,
    after: Annotated[
        list[str] | None, typer.Option(help="With --add: the tasks depend on this worker. Repeatable.")
    ] = None,
    wait: Annotated[bool, typer.Option("--wait", help="Go on as `ecc wait`.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Check everything and show what would start.")] = False,
    force: ApproveFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Start one worker per task, each with its own branch, worktree and tmux pane.

    Returns once all that can start have started, with 1 if one could not. With a plan, the options replace its
    top-level keys.

    \b
    Examples:
      ecc run --agent claude "add a login route" "fix the flaky test"
      ecc run --agent claude --headless --wait "update the changelog"
      ecc run plan.json --dry-run
    """
    given = {
        "agent": agent,
        "launcherCommand": launcher,
        "sessionName": name,
        "mode": "headless" if headless else None,
        "permissions": permissions,
        "model": model,
        "baseRef": base,
        "seedPaths": seed,
        "setup": setup,
        "check": check,
        "tries": tries and (int(tries) if tries.isdecimal() else tries.split(",")),
        "maxParallel": max_parallel,
        "host": host,
        "hostRemote": host_remote,
    }
    settings = {key: value for key, value in given.items() if value is not None}
    plan_file = _plan_file(what, has_program=bool(agent or launcher))
    if after and plan_file:
        raise EccError("--after is for tasks on the command line", 'in a plan, use "dependsOn"')
    loaded = load_plan(plan_file, settings) if plan_file else plan_for_tasks(what, settings, after or [])
    order = order_from_here(loaded, numbered=not plan_file, add=add)
    if dry_run:
        _show_preview(order, plan_file, as_json)
        return
    get_approval(loaded.defaults, force=force)
    started, all_started = launch(order)
    session = started[0].session_id
    if wait and all_started:
        wait_and_exit(session, None, as_json)
    print_workers(started, as_json=as_json)
    if not all_started:
        raise typer.Exit(1)
    note(f"Next: `ecc ps`, `ecc attach {shlex.quote(started[0].id)}`, `ecc wait {session}`, `ecc down {session}`")


def _plan_file(what: list[str], *, has_program: bool) -> Path | None:
    """A lone word that is spelt like a plan file is one, even if mistyped: it must not start an agent as a task."""
    word = what[0]
    if len(what) == 1 and (_FILE_NAME.fullmatch(word) or (not has_program and os.path.exists(word))):
        return Path(word)
    if len(what) == 1 and word.lower().endswith((".json", ".toml")) and os.path.isfile(word):
        return Path(word)
    return None


def _show_preview(order: Order, plan_file: Path | None, as_json: bool) -> None:
    from ecc_orch.launch.accept import preview
    from ecc_orch.views.preview import preview_document

    with Store.open() as store:
        document = preview_document(preview(store, order), plan_file, workers.every(store) if order.add else [])
    if as_json:
        print_json(document)
        return
    keys = ("workerName", "branchName", "worktreePath", "launchCommand")
    rows = [[worker[key] for key in keys] for worker in document["workers"]]
    print_lines(
        [f"Session {document['sessionName']} would start:", *table([("WORKER", "BRANCH", "WORKTREE", "RUNS"), *rows])]
    )
    for one in (worker for worker in document["workers"] if worker["hostRemote"]):
        print_lines([f"{one['workerName']} would go to {one['host']}, through the remote {one['hostRemote']}"])
    if any(worker["dependsOn"] for worker in document["workers"]):
        print_lines(["", *_drawn(document["workers"])])


def _drawn(planned: list[Row]) -> Iterator[str]:
    """Each worker hangs under the last of its dependencies to finish, and names the others."""
    depth = {worker["workerName"]: worker["depth"] for worker in planned}
    below: dict[str | None, list[Row]] = {}
    for worker in planned:
        parent = max((name for name in worker["dependsOn"] if name in depth), key=depth.__getitem__, default=None)
        below.setdefault(parent, []).append(worker | {"also": [name for name in worker["dependsOn"] if name != parent]})
    pending = [(worker, "", "") for worker in reversed(below.get(None, []))]
    while pending:
        worker, branch, indent = pending.pop()
        yield branch + worker["workerName"] + (f" (also after {', '.join(worker['also'])})" if worker["also"] else "")
        for from_last, child in enumerate(reversed(below.get(worker["workerName"], []))):
            pending.append((child, indent + ("├─ " if from_last else "└─ "), indent + ("│  " if from_last else "   ")))
