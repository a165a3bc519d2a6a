"""`ecc approve`."""

from pathlib import Path
from typing import Annotated

import typer

from ecc_cli.output import print_lines
from ecc_cli.plans import get_approval
from ecc_orch.plans.plan import Settings
from ecc_orch.plans.repository_defaults import find_defaults


def command(force: Annotated[bool, typer.Option("--force", "-f", help="Do not ask.")] = False) -> None:
    """Show the commands in this repository's .ecc.toml, and approve them until they change.

    \b
    Examples:
      ecc approve
    """
    defaults = find_defaults(Path.cwd(), Settings)
    get_approval(defaults, force=force)
    print_lines(
        [f"{defaults.path} is approved." if defaults.powerful() else f"{defaults.path} has nothing to approve."]
    )
