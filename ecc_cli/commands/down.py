"""`ecc down`."""

import os
from collections.abc import Iterator
from typing import Annotated

import typer

from ecc_cli.acting import carry_out
from ecc_cli.arguments import AllFlag, Targets, targeted_in_play
from ecc_cli.output import JsonFlag, note, require_consent
from ecc_cli.worker_table import print_workers
from ecc_orch.rules.graph import is_due_to_merge
from ecc_orch.rules.merging import why_held_back
from ecc_orch.supervisor.client import freshen
from ecc_orch.worktrees.manifest import read_manifest, saved_ref
from ecc_state.home import ecc_home
from ecc_state.records import Worker
from ecc_state.store import Store
from ecc_state.text import listed


def command(
    names: Targets = None,
    everything: AllFlag = False,
    force: Annotated[bool, typer.Option("--force", "-f", help="Stop running workers without asking.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Save workers' work, then remove their worktrees and panes. An unmerged branch is kept.

    Commits, edits, untracked files and ignored files are all saved first, with or without --force, and
    `ecc restore` brings them back. Ignored caches such as node_modules and .venv are not saved.

    \b
    Examples:
      ecc down login
      ecc down login/api --force
    """
    os.environ["ECC_HOME"] = str(ecc_home())
    os.chdir("/")  # so that this command is not what keeps a worktree in use
    with Store.open() as store:
        freshen(store)
        chosen = targeted_in_play(store, names, everything)
        if (running := [worker.id for worker in chosen if worker.active]) and not force:
            require_consent(
                f"Still running: {listed(running)}. Stop and tear down?", f"still running: {listed(running)}"
            )
        before = {worker.uid: worker for worker in chosen}
        answered = carry_out(store, chosen, "down", None if as_json else lambda now: _outcome(before[now.uid], now))
    if as_json:
        print_workers(answered, as_json=True)
    else:
        note(
            "`ecc restore WORKER` brings one back, less ignored caches such as node_modules."
            if answered
            else "Nothing to tear down."
        )


def _outcome(before: Worker, worker: Worker) -> str:
    said = list(_what_was_saved(worker)) if before.standing else ["it was torn down already"]
    if is_due_to_merge(before) and why_held_back(worker):
        said.append("its merge is called off")
    return f"{worker.id}: {'; '.join(said)}"


def _what_was_saved(worker: Worker) -> Iterator[str]:
    saved = read_manifest(worker)
    if not (saved and saved.commit):
        yield "removed; its worktree and its repository were gone, so there was nothing to save"
        return
    yield "saved and removed"
    if worker.merged:
        yield "it had no unmerged commits" + ", but other work that is on no branch" * saved.only_copy
        return
    if saved.branch_tip:
        yield f"kept the unmerged branch {worker.branch}"
    if saved.head != saved.branch_tip:
        yield f"its HEAD was not on {worker.branch}, and is kept in {saved_ref(worker)}"
