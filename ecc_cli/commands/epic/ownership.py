"""`ecc epic claim` and `release`."""

from typing import Annotated, Literal

import typer

from ecc_cli.commands.epic.shared import (
    ActorOption,
    ConfigOption,
    DryRun,
    IssueOption,
    Number,
    RepoOption,
    number_from,
    open_desk,
    report,
)
from ecc_cli.output import JsonFlag, note
from ecc_cli.stores import DbOption


def claim(
    number: Number = None,
    branch: Annotated[str | None, typer.Option(help="The branch that will hold its work. It is not made.")] = None,
    force: Annotated[bool, typer.Option("--force", "--take-over", help="Take it from its owner, on record.")] = False,
    status: Annotated[Literal["claimed", "ready", "blocked"] | None, typer.Option(help="By default claimed.")] = None,
    validation: Annotated[Literal["pending", "failed"] | None, typer.Option(help="Set it too.")] = None,
    review: Annotated[Literal["not-requested", "requested"] | None, typer.Option(help="Set it too.")] = None,
    project_state: Annotated[
        Literal["backlog", "in-progress", "ready", "blocked", "done"] | None, typer.Option(help="Set it too.")
    ] = None,
    repo: RepoOption = None,
    actor: ActorOption = None,
    config: ConfigOption = None,
    db: DbOption = None,
    issue: IssueOption = None,
    dry_run: DryRun = False,
    as_json: JsonFlag = False,
) -> None:
    """Take an epic. Of any number of claimants, on any machines, exactly one wins; the others exit 1."""
    from ecc_orch.epics import ownership, work

    chosen = number_from(number or issue, repo)
    given = {
        "branch": branch and work.checked_branch(branch),
        "status": status,
        "validation": validation,
        "review": review,
    }
    keys = {key: value for key, value in given.items() if value}
    with open_desk(repo, actor, config, db, dry_run=dry_run) as desk:
        epic = desk.settle(chosen, lambda: ownership.claim(desk, chosen, keys, project_state, take_over=force))
        report(desk, epic, "claim", as_json)


def release(
    number: Number = None,
    force: Annotated[bool, typer.Option("--force", help="Even if it is somebody else's, or published.")] = False,
    repo: RepoOption = None,
    actor: ActorOption = None,
    config: ConfigOption = None,
    db: DbOption = None,
    issue: IssueOption = None,
    dry_run: DryRun = False,
    as_json: JsonFlag = False,
) -> None:
    """Make an epic available again. Its branch and its workers are left as they are."""
    from ecc_orch.epics import ownership, work

    chosen = number_from(number or issue, repo)
    with open_desk(repo, actor, config, db, dry_run=dry_run) as desk:
        epic = desk.settle(chosen, lambda: ownership.release(desk, chosen, force=force))
        report(desk, epic, "release", as_json)
        if work.is_unpushed(desk.github, epic):
            note(f"warning: {epic.state.branch} has work that is not on GitHub; push it for whoever goes on with it")
