"""`ecc install`."""

from typing import Annotated

import typer

from ecc_cli.output import JsonFlag, note, print_json, print_lines, table
from ecc_orch.install.changes import install
from ecc_orch.install.selection import PROFILES, check_selection
from ecc_orch.install.slash_commands import SLASH_COMMANDS
from ecc_orch.install.targets import TARGETS, target_named
from ecc_state.installs import MODULE
from ecc_state.store import Row

TargetOption = Annotated[str, typer.Option(help=f"One of {', '.join(TARGETS)}.")]
DryRunFlag = Annotated[bool, typer.Option("--dry-run", help="Show the steps, and change nothing.")]


def command(
    profile: Annotated[str | None, typer.Option(help=f"{' or '.join(PROFILES)}; both hold the one module.")] = None,
    modules: Annotated[str | None, typer.Option(help=f"{MODULE}, which is the default.")] = None,
    target: TargetOption = "claude",
    dry_run: DryRunFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Give an agent the /orch-*, /multi-*, /epic-* and /pm2 commands, each of which calls ecc.

    A file that ecc did not write, or that you have changed, is left alone and named in a warning.

    \b
    Examples:
      ecc install --profile developer
      ecc install --modules orchestration --target codex --dry-run
    """
    check_selection(profile, modules)
    chosen = target_named(target)
    plan = install(chosen, profile, dry_run=dry_run)
    if as_json:
        print_json({"dryRun": dry_run, "plan" if dry_run else "result": plan})
        return
    print_steps(plan, dry_run=dry_run)
    if plan["warnings"]:
        note("hint: for ecc's version of such a file, move the one that is there aside and install again")
    elif not dry_run:
        print_lines([f"Start {chosen.agent} and type: {chosen.invocation(SLASH_COMMANDS[0].name)} DESCRIPTION"])


def print_steps(plan: Row, *, dry_run: bool) -> None:
    title = f"{plan['target']}: {plan['targetRoot']}" + (" (dry run; nothing was changed)" if dry_run else "")
    print_lines([title, *table([(f"  {step['action']}", step["destinationPath"]) for step in plan["operations"]])])
    for warning in plan["warnings"]:
        note(f"warning: {warning}")
