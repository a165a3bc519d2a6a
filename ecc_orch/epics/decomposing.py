"""Turning an epic into tasks: work items here, and sub-issues if they are wanted."""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from ecc_orch.epics import block, ownership, records, tasks
from ecc_orch.epics.desk import Change, Desk
from ecc_orch.epics.digest import digest
from ecc_orch.epics.epic import Epic, epic_from
from ecc_orch.epics.tasks import Task
from ecc_orch.github.shapes import Issue
from ecc_orch.plans.graph import depths
from ecc_orch.redaction import redact_lightly
from ecc_state.errors import EccError
from ecc_state.text import shorten, unmentioning

MOST_SUB_ISSUES = 100  # GitHub's limit

Planned = tuple[str, str, Sequence[int]]  # a title, its detail, and the places of the tasks that it comes after
Planner = Callable[[Epic], list[Planned]]


def decompose(
    desk: Desk, number: int, planner: Planner | None = None, *, sub_issues: bool = False
) -> tuple[Epic, list[Task]]:
    """The planner is asked only if the epic has no tasks."""
    github, epic = desk.github, desk.read_open(number)
    if sub_issues:
        ownership.require_held_here(desk, number, "make sub-issues")  # or two machines would each make them
    found, body = tasks.tasks_of(github, epic), None
    if planner and not found and not github.read_only:
        checklist = _as_checklist(planner(epic))
        epic = desk.read_open(number)  # that took a while
        if not (found := tasks.tasks_of(github, epic)):
            body = block.with_text_added(epic.body, desk.policy.section_marker, checklist)
            found = tasks.tasks_of(github, epic_from(epic.repo, replace(epic.issue, body=body), desk.policy))
    if body and sub_issues:  # a plan that took an agent to make is put on record before anything else
        epic, body = _record(desk, epic, found, body), None
    if sub_issues and _make_sub_issues(desk, epic, found):
        epic = desk.read(number)
        found = tasks.tasks_of(github, epic)
    return _record(desk, epic, found, body), found


def _record(desk: Desk, epic: Epic, found: list[Task], body: str | None) -> Epic:
    needed = tasks.dependencies_of(desk.github, epic, afresh=True)
    keys = {"tasks": tasks.in_block(found), "dependencies": sorted(one.number for one in needed if not one.repo)}
    linked = [task.issue.number for task in found if task.issue]
    facts = {
        "taskCount": len(found),
        "dependencyCount": len(needed),
        "Sub-issues": " ".join(f"#{n}" for n in linked) or None,
    }
    epic = desk.change(
        epic,
        "decompose",
        Change(
            "decomposed", keys, {"tasksDigest": digest(linked, [(task.key, task.after) for task in found])}, facts, body
        ),
    )
    if desk.remembers:
        records.record_tasks(desk.store, epic, found)
    return epic


def _as_checklist(planned: list[Planned]) -> str:
    lines = ["## Tasks", ""]
    for title, detail, after in planned:
        order = f" (after {', '.join(map(str, after))})" if after else ""
        lines.append(f"- [ ] {_as_text(title)}{order}")
        lines += [f"  {_as_text(detail)}"] if detail.strip() else []
    return "\n".join(lines)


def _as_text(words: str) -> str:
    text = unmentioning(" ".join(redact_lightly(words).split()))
    return text if text[:1].isalpha() or text[:1] in "\\&" else f"\u200b{text}"  # or it could begin a list or heading


def _make_sub_issues(desk: Desk, epic: Epic, found: list[Task]) -> bool:
    """Each is made, and then linked. One that a crash left between the two is found by the mark in its body."""
    github, numbers = desk.github, {task.key: task.issue.number for task in found if task.issue}
    depth = depths({task.key: task.after for task in found}, {})
    wanted = sorted(
        (task for task in found if not (task.issue or task.done or task.unknown)), key=lambda task: depth[task.key]
    )
    if wanted and len(wanted) + len(numbers) > MOST_SUB_ISSUES:
        raise EccError(f"epic #{epic.number} would pass GitHub's limit of {MOST_SUB_ISSUES} sub-issues", "split it")
    if not wanted or github.read_only:
        return False
    if github.find(f"issues/{epic.number}/sub_issues", list[object]) is None:
        raise EccError(f"{github.api} has no sub-issues", "leave out --sub-issues")
    recent = _recently_made_by_us(desk, epic)
    for task in wanted:
        needs = [*(f"#{numbers[key]}" for key in task.after if key in numbers), *map(str, task.needs)]
        parts = (task.detail, needs and f"Depends on {', '.join(needs)}.", f"Part of #{epic.number}.", task.mark)
        new = {"title": shorten(task.title, 256), "body": "\n\n".join(part for part in parts if part)}
        issue = next((one for one in recent if task.mark in (one.body or "")), None) or github.write(
            "POST", "issues", new, Issue
        )
        github.write("POST", f"issues/{epic.number}/sub_issues", {"sub_issue_id": issue.id})
        numbers[task.key] = issue.number
    return True


def _recently_made_by_us(desk: Desk, epic: Epic) -> list[Issue]:
    """Anybody can put the mark in an issue of their own."""
    viewer, found = desk.github.viewer, []
    mine = {"creator": viewer} if viewer else {}
    for page in desk.github.pages("issues", Issue, state="open", sort="created", direction="desc", **mine):
        found += [one for one in page if one.user and (one.user.login == viewer if viewer else one.user.type == "Bot")]
        if not page or page[-1].created_at < epic.issue.updated_at:
            break
    return found
