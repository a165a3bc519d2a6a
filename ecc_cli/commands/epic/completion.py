"""`ecc epic validate`, `review` and `publish`."""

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
from ecc_cli.output import NEEDS_OPERATOR, JsonFlag, note
from ecc_cli.plans import ApproveFlag, get_approval
from ecc_cli.stores import DbOption
from ecc_state.errors import EccError


def validate(
    number: Number = None,
    check: Annotated[str | None, typer.Option(help="By default the last one given, or that of .ecc.toml.")] = None,
    force: ApproveFlag = False,
    repo: RepoOption = None,
    actor: ActorOption = None,
    config: ConfigOption = None,
    db: DbOption = None,
    issue: IssueOption = None,
    dry_run: DryRun = False,
    as_json: JsonFlag = False,
) -> None:
    """Check that every task is done, every dependency is closed, and the check passes on the epic's branch.

    Exits 2, with the reasons, if not.
    """
    from ecc_orch.epics import completion
    from ecc_orch.epics.checking import Checker

    chosen = number_from(number or issue, repo)
    with open_desk(repo, actor, config, db, dry_run=dry_run) as desk:
        checker = Checker(desk, check, lambda defaults: get_approval(defaults, force=force), note)
        epic, commit, findings, missing = desk.settle(chosen, lambda: completion.validate(desk, chosen, checker))
        more = {
            "ok": all(one.ok for one in findings),
            "commit": commit,
            "validations": [one._asdict() for one in findings],
            "missingDependencies": [str(one) if one.repo else one.number for one in missing],
        }
        lines = [
            f"Commit: {commit or '-'}",
            *(f"{'ok' if one.ok else 'FAILED'}: {one.check}: {one.detail}" for one in findings),
        ]
        report(desk, epic, "validate", as_json, more, lines)
    raise typer.Exit(0 if more["ok"] else NEEDS_OPERATOR)


def review(
    number: Number = None,
    verdict: Annotated[
        Literal["approved", "requested", "changes-requested"], typer.Option("--review", case_sensitive=False)
    ] = "approved",
    commit: Annotated[str | None, typer.Option(help="What you read. By default, the tip of its branch.")] = None,
    words: Annotated[str | None, typer.Option("--note", help="For the comment.")] = None,
    repo: RepoOption = None,
    actor: ActorOption = None,
    config: ConfigOption = None,
    db: DbOption = None,
    issue: IssueOption = None,
    dry_run: DryRun = False,
    as_json: JsonFlag = False,
) -> None:
    """Record your review of an epic's work as it now is, or ask for one."""
    from ecc_orch.epics import completion

    chosen = number_from(number or issue, repo)
    with open_desk(repo, actor, config, db, dry_run=dry_run) as desk:
        epic, reviewed = desk.settle(chosen, lambda: completion.review(desk, chosen, verdict, commit, words))
        report(desk, epic, "review", as_json, {"commit": reviewed}, [f"Commit: {reviewed or '-'}"])


def publish(
    number: Number = None,
    pr: Annotated[bool, typer.Option("--pr", help="Also push the branch and open a pull request.")] = False,
    base: Annotated[str | None, typer.Option(help="The pull request's base. By default, the main branch.")] = None,
    remote: Annotated[str | None, typer.Option(help="Where to push. By default, the repository's remote.")] = None,
    repo: RepoOption = None,
    actor: ActorOption = None,
    config: ConfigOption = None,
    db: DbOption = None,
    issue: IssueOption = None,
    dry_run: DryRun = False,
    as_json: JsonFlag = False,
) -> None:
    """Post an epic's result. The same commit must have been validated and approved. The issue stays open."""
    from ecc_orch.epics import completion
    from ecc_orch.epics.pull_request import Destination

    chosen = number_from(number or issue, repo)
    if (base or remote) and not pr:
        raise EccError("--base and --remote require --pr")
    with open_desk(repo, actor, config, db, dry_run=dry_run) as desk:
        to = Destination(base, remote) if pr else None
        epic, steps = desk.settle(chosen, lambda: completion.publish(desk, chosen, to))
        ours = epic.state.ecc
        lines = [
            f"Commit: {ours.published_commit or '-'}",
            *[f"Pull request: {ours.pull_request}"] * bool(ours.pull_request),
            *(f"Would {step}" for step in steps if dry_run),
        ]
        more = {"commit": ours.published_commit, "pullRequest": ours.pull_request, "steps": steps}
        report(desk, epic, "publish", as_json, more, lines)
