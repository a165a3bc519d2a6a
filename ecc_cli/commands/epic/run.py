"""`ecc epic decompose` and `run`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any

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
from ecc_state.errors import EccError
from ecc_state.store import Row
from ecc_state.text import counted, listed

if TYPE_CHECKING:
    from ecc_orch.epics.decomposing import Planned
    from ecc_orch.epics.desk import Desk
    from ecc_orch.epics.epic import Epic
    from ecc_orch.epics.running import Outlook
    from ecc_orch.epics.tasks import Task

ModelOption = Annotated[str | None, typer.Option(help="The agent's model.")]


def decompose(
    number: Number = None,
    agent: Annotated[str | None, typer.Option(help="If it has no tasks, have this agent write the checklist.")] = None,
    model: ModelOption = None,
    sub_issues: Annotated[bool, typer.Option("--sub-issues", help="Make a sub-issue of each open task.")] = False,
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
    from ecc_orch.epics import decomposing

    chosen, answers = number_from(number, issue), list[list["Planned"]]()

    def planner(epic: "Epic") -> list["Planned"]:
        answers.extend(() if answers else [_ask(epic, {"agent": agent, "model": model}, force)])
        return answers[0]

    with open_desk(repo, actor, config, db, dry_run=dry_run) as desk:
        epic, found = desk.settle(
            chosen, lambda: decomposing.decompose(desk, chosen, planner if agent else None, sub_issues=sub_issues)
        )
        more = {"dependencyCount": len(epic.state.dependencies), "children": [_child(epic, task) for task in found]}
        needs = [f"Depends on: {', '.join(f'#{one}' for one in epic.state.dependencies)}"] * bool(
            more["dependencyCount"]
        )
        report(desk, epic, "decompose", as_json, more, [*needs, *map(_task_line, found)])
    if not found:
        note("It has no tasks. Write a checklist in it, add sub-issues, or pass --agent.")


def _ask(epic: "Epic", settings: dict[str, Any], force: bool) -> list["Planned"]:
    from ecc_cli.acting import carry_out
    from ecc_cli.pipelines import run_pipeline
    from ecc_orch.epics.running import context_of
    from ecc_orch.pipelines.plan_file import load_graph
    from ecc_state.store import Store

    worker = run_pipeline("multi-plan", context_of(epic), settings, force=force, asks=False)
    if worker.state != "completed":
        raise EccError(f"the agent made no plan: {worker.reason}", f"see `ecc logs {worker.session_id}`")
    planned = load_graph(worker).plan.workers
    with Store.open() as store:
        carry_out(store, [worker], "down", None)
    places = {str(task.name): place for place, task in enumerate(planned, 1)}
    return [
        (task.task.partition("\n")[0], task.task.partition("\n")[2], [places[str(name)] for name in task.depends_on])
        for task in planned
    ]


def _child(epic: "Epic", task: "Task") -> Row:
    from ecc_orch.epics.records import task_id

    return {
        "workItemId": task_id(epic, task.key),
        "title": task.title,
        "done": task.done,
        "issueNumber": task.issue and task.issue.number,
        "dependsOn": [task_id(epic, key) for key in task.after],
        "waitsFor": list(map(str, task.needs)),
    }


def _task_line(task: "Task") -> str:
    after = [*task.after, *map(str, task.needs)]
    issue = f" (#{task.issue.number})" if task.issue else ""
    return f"[{'x' if task.done else ' '}] {task.key}: {task.title}{issue}" + f", after {', '.join(after)}" * bool(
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
    from ecc_orch.epics import claims, ownership, running, tasks, work

    chosen = number_from(number, issue)
    work.require_checkout("run an epic")
    given = {"agent": agent, "launcherCommand": launcher, "model": model, "mode": "headless" if headless else None}
    given |= {"permissions": permissions, "check": check, "maxParallel": max_parallel}  # type: ignore[dict-item]
    with open_desk(repo, actor, config, None, dry_run=dry_run) as desk:
        epic = desk.read_open(chosen)
        ownership.require_claimable(desk, epic, claims.standing(desk.github, chosen), take_over=False)
        if needed := tasks.still_open(desk.github, tasks.dependencies_of(desk.github, epic)):
            note(f"Epic #{chosen} depends on {listed(list(map(str, needed)))}, not closed yet. Nothing was started.")
            report(desk, epic, "run", as_json, {"waitingFor": list(map(str, needed))})
            raise typer.Exit(NEEDS_OPERATOR)
        if not (found := tasks.tasks_of(desk.github, epic)):
            raise EccError(f"epic #{chosen} has no tasks", f"`ecc epic decompose {chosen} --agent claude` writes some")
        seen = running.outlook(desk, epic, found, branch)
        loaded = running.plan_for(desk, epic, seen, given) if seen.starting else None
        for line in _plan_lines(seen):
            note(line)
        if dry_run:
            report(desk, epic, "run", as_json, _plan_document(epic, seen))
            return
        if loaded:
            _get_consent(seen, approve, force)
            get_approval(loaded.defaults, force=force)
        desk.settle(chosen, lambda: running.begin(desk, chosen, seen, base, check))
        if loaded:
            from ecc_cli.acting import launch
            from ecc_orch.launch.order import order_from_here

            launch(order_from_here(loaded, add=seen.joins))
        _follow(desk, chosen, seen, as_json)


def _plan_lines(seen: "Outlook") -> Iterator[str]:
    if seen.starting:
        yield "Each agent is given its task and this text, from GitHub:"
        yield from (f"  | {line.expandtabs()}" for line in seen.context.splitlines())
        yield f"Plan {seen.id}: {counted(len(seen.starting), 'task')}, landing on {seen.branch}"
    for task in seen.starting:
        yield f"  {_task_line(task)}"
        yield from (f"      | {line.expandtabs()}" for line in task.detail.splitlines())
    yield from (f'Not started: "{title}", because {why}' for title, why in seen.waiting.items())


def _plan_document(epic: "Epic", seen: "Outlook") -> Row:
    starting = [_child(epic, task) | {"detail": task.detail} for task in seen.starting]
    return {
        "session": seen.session,
        "plan": {"id": seen.id, "branch": seen.branch, "tasks": starting, "waiting": seen.waiting},
    }


def _get_consent(seen: "Outlook", approved: str | None, force: bool) -> None:
    if approved and approved != seen.id:
        raise EccError(
            f"the plan is no longer {approved}: the epic has been edited", f"read it, then --approve {seen.id}"
        )
    if not (approved or force):
        flags = f"--approve {seen.id}, for this very plan, or --force"
        require_consent("Start these?", "will not start agents on text from GitHub before you have seen it", flags)


def _follow(desk: "Desk", number: int, seen: "Outlook", as_json: bool) -> None:
    from ecc_cli.acting import reassuring
    from ecc_orch.epics import running, tasks
    from ecc_orch.views.workers import describe

    with reassuring():
        epic = running.follow(desk, number, lambda worker: note(f"{worker.id} landed on {seen.branch}"))
    found, crew = tasks.tasks_of(desk.github, epic), running.workers_of(desk.store, epic)
    unfinished = [describe(one) for one in crew if one.standing and not running.has_landed(one, seen.branch)]
    lines = [*map(_task_line, found), *(f"{one['id']} is {one['state']}: {one['reason'] or '-'}" for one in unfinished)]
    report(desk, epic, "run", as_json, _plan_document(epic, seen) | {"workers": list(map(describe, crew))}, lines)
    if not all(task.done for task in found):
        note(f"See `ecc ps {seen.session}`. When that is dealt with, run `ecc epic run {number}` again.")
        raise typer.Exit(NEEDS_OPERATOR)
    note(f"Next: `ecc epic validate {number}`, `review`, `publish --pr`, and `ecc down {seen.session}`.")
