"""`ecc restore`."""

from typing import Annotated

import typer

from ecc_cli.acting import carry_out
from ecc_cli.output import JsonFlag, print_json, print_lines, table
from ecc_cli.worker_table import print_workers
from ecc_orch.lookup import saved_run, select
from ecc_state import workers
from ecc_state.errors import EccError
from ecc_state.records import Worker
from ecc_state.store import Store


def command(
    name: Annotated[str | None, typer.Argument(metavar="[WORKER|SESSION]", help="What to bring back.")] = None,
    show_list: Annotated[bool, typer.Option("--list", help="List what can be restored.")] = False,
    run: Annotated[str | None, typer.Option(help="An earlier run of the worker, from --list.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Bring a torn-down worktree back at its old path, as it was. Its program is not started.

    \b
    Examples:
      ecc restore login/api
      ecc restore --list
    """
    with Store.open() as store:
        if show_list:
            ids = {worker.id for worker in select(store, [name])} if name else None
            saved = [w for w in workers.torn_down(store) if ids is None or w.id in ids or w.session_id == name]
            _print_saved(saved, as_json)
            return
        if name is None:
            raise EccError("name the worker to restore", "`ecc restore --list` shows what is saved")
        named = select(store, [name])
        # A run is one worker's, even when the whole session was named.
        named = [w for w in named if any(past.uid == run for past in workers.with_id(store, w.id))] or named
        chosen = [saved_run(store, w, run) for w in [w for w in named if not w.standing] or named]
        restored = carry_out(store, chosen, "restore", None if as_json else _outcome)
        if as_json:
            print_workers(restored, as_json=True)


def _outcome(worker: Worker) -> str:
    then = "; `ecc restart` takes its pipeline up again" if worker.pipeline and worker.state != "completed" else ""
    return f"{worker.id}: restored at {worker.worktree} (branch {worker.branch})" + then


def _print_saved(saved: list[Worker], as_json: bool) -> None:
    keys = ("id", "run", "launchedAt", "branch", "repoRoot")
    rows = [(worker.id, worker.uid, worker.created_at, worker.branch, worker.repo) for worker in saved]
    if as_json:
        print_json({"saved": [dict(zip(keys, row, strict=True)) for row in rows]})
    else:
        print_lines(
            table([("WORKER", "RUN", "LAUNCHED", "BRANCH", "REPOSITORY"), *rows]) if rows else ["Nothing is saved."]
        )
