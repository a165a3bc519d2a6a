"""The operator's approval of a repository's own commands."""

from typing import Annotated

import typer

from ecc_cli.output import note, require_consent
from ecc_orch.plans.repository_defaults import RepositoryDefaults

ApproveFlag = Annotated[bool, typer.Option("--force", help="Approve the repository's .ecc.toml without asking.")]


def get_approval(defaults: RepositoryDefaults, *, force: bool) -> None:
    if defaults.is_approved():
        return
    for line in (f"{defaults.path} sets:", *(f"  {line}" for line in defaults.powerful())):
        note(line)
    if not force:
        require_consent("Use these, now and until they change?", f"the commands in {defaults.path} are not approved")
    defaults.approve()
