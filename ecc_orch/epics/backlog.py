"""What is done to all of a repository's epics at once."""

from collections.abc import Callable, Iterator
from functools import partial

from ecc_orch.epics import audits, records, tasks
from ecc_orch.epics.desk import Change, Desk
from ecc_orch.epics.epic import Epic, epic_from, is_epic
from ecc_orch.epics.prose import Reference
from ecc_orch.github.shapes import Issue
from ecc_state import work_items
from ecc_state.errors import CouldNotLook, EccError


def open_epics(desk: Desk, problems: list[EccError]) -> list[Epic]:
    """It only reads GitHub, and records what it finds. One damaged epic goes to `problems`, and hides no other."""
    listed = desk.github.every("issues", Issue, state="open", sort="created", direction="asc")
    issues = {issue.number: issue for issue in listed if is_epic(issue, desk.policy)}
    for item in records.recorded(desk.store, desk.github.repo):
        number = int(item["sourceId"])
        if number not in issues and item["status"] not in ("closed", "done"):
            issue = desk.github.find(f"issues/{number}", Issue)
            if issue and issue.number == number and is_epic(issue, desk.policy):
                issues[number] = issue
            elif issue and desk.remembers:  # it has lost its label, or has moved
                work_items.upsert(desk.store, item["id"], {"status": "closed"})
    epics = []
    for issue in issues.values():
        try:
            epics.append(epic_from(desk.github.repo, issue, desk.policy))
        except EccError as error:
            problems.append(error)
    for epic in epics:
        desk.record(epic)
    return [epic for epic in epics if not epic.issue.closed]


def _each(desk: Desk, numbers: list[int], act: Callable[[int], Epic], problems: list[EccError]) -> Iterator[Epic]:
    for number in numbers:
        try:
            yield desk.settle(number, partial(act, number))
        except CouldNotLook:
            raise
        except EccError as error:
            problems.append(error)


def refresh(desk: Desk, epic: Epic) -> None:
    """Only reads GitHub."""
    desk.record(epic)
    if records.children(desk.store, epic.repo, epic.number) and desk.remembers:
        records.record_tasks(desk.store, epic, tasks.tasks_of(desk.github, epic))


def sync(desk: Desk, number: int) -> Epic:
    epic = desk.read(number)
    if not epic.issue.closed:
        epic = desk.change(epic, "sync", Change("synced"), anyway=any(epic.label_changes(desk.policy)))
    refresh(desk, epic)
    return epic


def sync_all(desk: Desk, limit: int | None, problems: list[EccError]) -> list[Epic]:
    return list(
        _each(desk, [epic.number for epic in open_epics(desk, problems)[:limit]], partial(sync, desk), problems)
    )


def unblock(desk: Desk, number: int) -> tuple[Epic, list[Reference]]:
    """With the dependencies that keep it blocked."""
    epic = desk.read_open(number)
    if epic.state.status != "blocked":
        return (desk.change(epic, "unblock", Change("unblocked")) if epic.has_block else epic), []
    needed = tasks.dependencies_of(desk.github, epic)
    if waiting := tasks.still_open(desk.github, needed):
        desk.record(epic)
        return epic, waiting
    validation = "pending" if epic.state.validation == "failed" else epic.state.validation
    keys = {"status": "ready", "validation": validation, **epic.at_stage("ready")}
    facts = {"dependencies": ", ".join(map(str, needed)) or "none"}
    return desk.change(epic, "unblock", Change("unblocked", keys, facts=facts)), []


def unblock_all(desk: Desk, limit: int | None, problems: list[EccError]) -> list[Epic]:
    """Those that were unblocked, and any whose unblocking was cut short. A reviewer's objection is left standing."""
    epics = open_epics(desk, problems)
    cut_short = [one for one in epics if one.block["lastAction"] == "unblock" and audits.owed(desk.github, one)]
    blocked = [one for one in epics if one.state.status == "blocked" and one.state.review != "changes-requested"]
    numbers = [one.number for one in epics if one in blocked or one in cut_short][:limit]
    return [
        one for one in _each(desk, numbers, lambda n: unblock(desk, n)[0], problems) if one.state.status != "blocked"
    ]
