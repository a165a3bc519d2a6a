"""`ecc epic decompose` and `run`."""

from collections.abc import Iterator
from contextlib import nullcontext
from typing import TYPE_CHECKING, Annotated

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
from ecc_cli.output import NEEDS_OPERATOR, JsonFlag, note, require_consent
from ecc_cli.plans import ApproveFlag, get_approval
from ecc_cli.stores import DbOption
from ecc_state.store import Row
from ecc_state.text import counted, listed

if TYPE_CHECKING:
    from ecc_orch.epics.desk import Desk
    from ecc_orch.epics.epic import Epic
    from ecc_orch.epics.starting import Outlook
    from ecc_orch.epics.tasks import Task

ModelOption = Annotated[str | None, typer.Option(help="The agent's model.")]


def decompose(
    number: Number = None,
    agent: Annotated[str | None, typer.Option(help="If it has no tasks, have this agent write the checklist.")] = None,
    model: ModelOption = None,
    sub_issues: Annotated[
        bool, typer.Option("--sub-issues", help="Make a sub-issue of each open task. Claim it first.")
    ] = False,
    force: ApproveFlag = False,
    repo: RepoOption = None,
    actor: ActorOption = None,
    config: ConfigOption = None,
    db: DbOption = None,
    issue: IssueOption = None,
    dry_run: DryRun = False,
    as_json: JsonFlag = False,
) -> None:
    """Turn an epic's checklist and sub-issues into work items, with their dependencies. It claims nothing."""
    from ecc_cli.acting import reassuring
    from ecc_orch.epics import decomposing, tasks
    from ecc_orch.epics.planning import AgentPlanner

    chosen, settings = number_from(number or issue, repo), {"agent": agent, "model": model}
    planner = AgentPlanner(settings, lambda defaults: get_approval(defaults, force=force), note) if agent else None
    with open_desk(repo, actor, config, db, dry_run=dry_run) as desk, reassuring() if agent else nullcontext():
        epic, found = desk.settle(chosen, lambda: decomposing.decompose(desk, chosen, planner, sub_issues=sub_issues))
        needed = list(map(str, tasks.dependencies_of(desk.github, epic)))
        more = {"dependencyCount": len(needed), "children": [_child(epic, task) for task in found]}
        needs = [f"Depends on: {', '.join(needed)}"] * bool(needed)
        report(desk, epic, "decompose", as_json, more, [*needs, *map(_task_line, found)])
    if not found and agent and dry_run:
        note(f"It has no tasks. Without --dry-run, {agent} would be asked to write them.")
    elif not found:
        note("It has no tasks. Write a checklist in it, add sub-issues, or pass --agent.")


def _child(epic: "Epic", task: "Task") -> Row:
    from ecc_orch.epics.records import prerequisites, task_id

    facts = {"title": task.title, "done": task.done, "issueNumber": task.issue and task.issue.number}
    return {"workItemId": task_id(epic, task.key), **facts, **prerequisites(epic, task)}


def _task_line(task: "Task") -> str:
    after = [*task.after, *map(str, task.needs)]
    issue = f" (#{task.issue.number})" if task.issue else " (no such issue)" * task.unknown
    return f"[{'x' if task.done else ' '}] {task.key}: {task.full_title}{issue}" + f", after {', '.join(after)}" * bool(
        after
    )


def run(
    number: Number = None,
    agent: Annotated[str | None, typer.Option(help="By default that of .ecc.toml, or claude.")] = None,
    launcher: Annotated[str | None, typer.Option("--command", help="Run this shell command for each task.")] = None,
    model: ModelOption = None,
    headless: Annotated[bool, typer.Option("--headless", help="No dialogs; each agent exits when done.")] = False,
    permissions: Annotated[str | None, typer.Option(help="ask, edit or full.")] = None,
    check: Annotated[str | None, typer.Option(help="It must pass for each task, and on each merge.")] = None,
    max_parallel: Annotated[int | None, typer.Option(help="How many may run at once.")] = None,
    branch: Annotated[str | None, typer.Option(help="Where tasks land. By default the epic's, or epic-N.")] = None,
    base: Annotated[str | None, typer.Option(help="Where a new branch starts. By default HEAD.")] = None,
    approve: Annotated[
        str | None, typer.Option(metavar="PLAN_ID", help="Start, if the plan is still that one.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Approve the plan, and .ecc.toml, without asking.")] = False,
    repo: RepoOption = None,
    actor: ActorOption = None,
    config: ConfigOption = None,
    issue: IssueOption = None,
    dry_run: DryRun = False,
    as_json: JsonFlag = False,
) -> None:
    """Claim an epic, run its tasks as workers, and tick each off as it lands on the epic's branch.

    It shows the plan and asks first. Exits 0 once all is done, and 2 if something needs you. If it is cut off, the
    workers go on; run it again to follow them.
    """
    from ecc_cli.acting import launch
    from ecc_orch.epics import starting, work

    chosen = number_from(number or issue, repo)
    work.require_checkout("run an epic")
    given = {"agent": agent, "launcherCommand": launcher, "model": model, "mode": "headless" if headless else None}
    given |= {"permissions": permissions, "check": check, "maxParallel": max_parallel}  # type: ignore[dict-item]
    with open_desk(repo, actor, config, None, dry_run=dry_run) as desk:
        epic = desk.read_open(chosen)
        if needed := starting.open_dependencies(desk, epic):
            note(f"Epic #{chosen} depends on {listed(list(map(str, needed)))}, not closed yet. Nothing was started.")
            report(desk, epic, "run", as_json, {"waitingFor": list(map(str, needed))})
            raise typer.Exit(NEEDS_OPERATOR)
        seen = starting.outlook(desk, epic, branch, base, given)
        for line in _plan_lines(seen):
            note(line)
        if dry_run:
            report(desk, epic, "run", as_json, _plan_document(epic, seen))
            return
        if seen.defaults is not None:
            _get_consent(seen, approve, force)
            get_approval(seen.defaults, force=force)
        desk.settle(chosen, lambda: starting.begin(desk, chosen, seen, check))
        if seen.order:
            launch(seen.order)
        _follow(desk, chosen, seen, as_json)


def _plan_lines(seen: "Outlook") -> Iterator[str]:
    if seen.starting:
        yield "Each agent is given its task and this text, from GitHub:"
        yield from (f"  | {line.expandtabs()}" for line in seen.context.splitlines())
        yield f"Plan {seen.id}: {counted(len(seen.starting), 'task')}, landing on {seen.branch} (at {seen.start[:12]})"
        yield from (f"  {name.capitalize()}: {value}" for name, value in seen.settings.items())
    for task in seen.starting:
        yield f"  {_task_line(task)}"
        yield from (f"      | {line.expandtabs()}" for line in task.detail.splitlines())
    yield from (f'Not started: "{task.full_title}", because {why}' for task, why in seen.waiting)


def _plan_document(epic: "Epic", seen: "Outlook") -> Row:
    starting = [_child(epic, task) | {"detail": task.detail} for task in seen.starting]
    waiting = {task.full_title: why for task, why in seen.waiting}
    plan = {"id": seen.id, "branch": seen.branch, "settings": seen.settings, "tasks": starting, "waiting": waiting}
    return {"session": seen.session, "plan": plan}


def _get_consent(seen: "Outlook", approved: str | None, force: bool) -> None:
    if approved:
        seen.require_to_be(approved)
    elif not force:
        flags = f"--force or, for this very plan, --approve {seen.id}"
        require_consent("Start these?", "will not start agents on text from GitHub before you have seen it", flags)


def _follow(desk: "Desk", number: int, seen: "Outlook", as_json: bool) -> None:
    from ecc_cli.acting import reassuring
    from ecc_orch.epics import crew, running
    from ecc_orch.views.workers import describe

    with reassuring():
        outcome = running.follow(desk, number, lambda worker: note(f"{worker.id} landed on {seen.branch}"))
    epic, found, loose_ends = outcome
    more = {"workers": list(map(describe, crew.workers_of(desk.store, epic))), "looseEnds": loose_ends}
    report(desk, epic, "run", as_json, _plan_document(epic, seen) | more, [*map(_task_line, found), *loose_ends])
    if not outcome.finished:
        note(f"Next: `ecc epic run {number}` again, which ticks what has landed by then and starts what is left.")
        raise typer.Exit(NEEDS_OPERATOR)
    note(f"Next: `ecc epic validate {number}`, `review`, `publish --pr`, and `ecc down {seen.session}`.")
