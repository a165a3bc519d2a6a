"""`ecc uninstall`."""

from typing import Annotated

import typer

from ecc_cli.commands.install import DryRunFlag, print_steps
from ecc_cli.output import JsonFlag, print_json, print_lines
from ecc_orch.install.changes import uninstall
from ecc_orch.install.targets import TARGETS, target_named


def command(
    target: Annotated[str | None, typer.Option(help=f"Only one of {', '.join(TARGETS)}.")] = None,
    dry_run: DryRunFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Remove the files that `ecc install` wrote, except those that you have changed.

    \b
    Examples:
      ecc uninstall --dry-run
      ecc uninstall --target codex
    """
    results = uninstall(None if target is None else target_named(target), dry_run=dry_run)
    if as_json:
        print_json({"dryRun": dry_run, "results": results})
        return
    for result in results:
        print_steps(result, dry_run=dry_run)
    if not results:
        print_lines(["ecc has installed nothing here."])
