"""`ecc epic list`, `sync` and `unblock`."""

from typing import Annotated

import typer

from ecc_cli.commands.epic.shared import (
    ActorOption,
    ConfigOption,
    DryRun,
    IssueOption,
    LimitOption,
    RepoOption,
    describe,
    number_from,
    open_desk,
    report,
)
from ecc_cli.output import NEEDS_OPERATOR, JsonFlag, note, print_error, print_json, print_lines, table
from ecc_cli.stores import DbOption, open_store
from ecc_orch.github import access
from ecc_orch.views.epics import recorded_epics
from ecc_state.clock import now_iso
from ecc_state.errors import CouldNotLook, EccError
from ecc_state.store import Row
from ecc_state.text import listed, shorten

OneOrAll = Annotated[str | None, typer.Argument(metavar="[N]", help="Only this epic.")]


def list_epics(
    cached: Annotated[bool, typer.Option("--cached", help="Show what was last seen, without asking GitHub.")] = False,
    limit: LimitOption = None,
    repo: RepoOption = None,
    config: ConfigOption = None,
    db: DbOption = None,
    dry_run: DryRun = False,
    as_json: JsonFlag = False,
) -> None:
    """List the open epics. It only reads GitHub; if that cannot answer, it shows what was last seen, marked stale."""
    name, stale, problems = access.repository(repo), cached, list[EccError]()
    try:
        if not cached:
            from ecc_orch.epics.backlog import open_epics

            with open_desk(repo, None, config, db, dry_run=dry_run, waits=False) as desk:
                found = [describe(epic, epic.block["lastAction"]) for epic in open_epics(desk, problems)]
    except CouldNotLook as error:
        note(f"warning: this is stale: {error.message}")
        stale = True
    if stale:
        with open_store(db) as store:
            found = recorded_epics(store, name)
    _print_all({"repo": name, "stale": stale}, found[:limit], as_json, "No epic is open.", problems)


def sync(
    number: OneOrAll = None,
    limit: LimitOption = None,
    repo: RepoOption = None,
    actor: ActorOption = None,
    config: ConfigOption = None,
    db: DbOption = None,
    issue: IssueOption = None,
    dry_run: DryRun = False,
    as_json: JsonFlag = False,
) -> None:
    """Record the epics here, and give each its block and labels on GitHub. Other issues are never touched."""
    from ecc_orch.epics import backlog

    problems = list[EccError]()
    with open_desk(repo, actor, config, db, dry_run=dry_run) as desk:
        if number or issue:
            chosen = number_from(number or issue, repo)
            epics = [desk.settle(chosen, lambda: backlog.sync(desk, chosen))]
        else:
            epics = backlog.sync_all(desk, limit, problems)
    head = {"repo": desk.github.repo, "syncedAt": now_iso(), "changed": desk.changed, "dryRun": dry_run}
    _print_all(head, [describe(epic, "sync") for epic in epics], as_json, "No epic is open.", problems)


def unblock(
    number: OneOrAll = None,
    limit: LimitOption = None,
    repo: RepoOption = None,
    actor: ActorOption = None,
    config: ConfigOption = None,
    db: DbOption = None,
    issue: IssueOption = None,
    dry_run: DryRun = False,
    as_json: JsonFlag = False,
) -> None:
    """Make blocked epics ready, once their dependencies are closed. Exits 2 if the one named stays blocked."""
    from ecc_orch.epics import backlog

    problems = list[EccError]()
    with open_desk(repo, actor, config, db, dry_run=dry_run) as desk:
        if number or issue:
            chosen = number_from(number or issue, repo)
            epic, waiting = desk.settle(chosen, lambda: backlog.unblock(desk, chosen))
            items, names = [describe(epic, "unblock")] * desk.changed, list(map(str, waiting))
            more = {"count": len(items), "items": items, "waitingFor": names}
            report(desk, epic, "unblock", as_json, more, [f"Waiting for: {listed(names)}"] * bool(names))
            raise typer.Exit(NEEDS_OPERATOR if waiting else 0)
        epics = backlog.unblock_all(desk, limit, problems)
    head = {"repo": desk.github.repo, "dryRun": dry_run}
    _print_all(head, [describe(epic, "unblock") for epic in epics], as_json, "No epic could be unblocked.", problems)


def _print_all(head: Row, items: list[Row], as_json: bool, if_none: str, problems: list[EccError]) -> None:
    if as_json:
        print_json(head | {"count": len(items), "items": items})
    else:
        rows = [
            (
                f"#{one['issueNumber']}",
                one["status"],
                one["owner"] or "-",
                f"{sum(bool(task.get('done')) for task in one['tasks'])}/{len(one['tasks'])}",
                one["validation"],
                one["review"],
                shorten(one["issueTitle"], 60),
            )
            for one in items
        ]
        heading = ("EPIC", "STATUS", "OWNER", "TASKS", "VALIDATION", "REVIEW", "TITLE")
        print_lines(table([heading, *rows]) if rows else [if_none])
        if head.get("dryRun"):
            note("That was a dry run; nothing was changed.")
    for problem in problems:
        print_error(problem)
    if problems:
        raise typer.Exit(1)
