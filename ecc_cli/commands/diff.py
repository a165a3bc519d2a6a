"""`ecc diff`."""

import sys
from typing import Annotated

import typer

from ecc_cli.arguments import WorkerName
from ecc_cli.output import paint
from ecc_orch.lookup import one_worker
from ecc_state.store import Store
from ecc_state.text import one_line

_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


def command(
    name: WorkerName,
    stat: Annotated[bool, typer.Option("--stat", help="Only the size of each file's change.")] = False,
    name_only: Annotated[bool, typer.Option("--name-only", help="Only the names of the changed files.")] = False,
) -> None:
    """Show a worker's change against its base: commits, edits and untracked files together.

    Ignored files and nested repositories are left out.

    \b
    Examples:
      ecc diff api
      ecc diff login/api --stat
    """
    from ecc_orch.views.changes import diff

    with Store.open() as store:
        worker = one_worker(store, name)
    options = ["--no-color", *(["--stat"] if stat else []), *(["--name-only"] if name_only else [])]
    patch = diff(worker, *options)
    if not sys.stdout.isatty():
        sys.stdout.buffer.write(patch)
        return
    for line in patch.decode(errors="replace").splitlines():
        print(paint(one_line(line.expandtabs()), _COLOURS.get(line[:1])))
