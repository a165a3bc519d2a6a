"""An epic's tasks, from its checklist and its sub-issues, and what it and they depend on."""

import re
from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from ecc_orch.epics import prose
from ecc_orch.epics.epic import Epic
from ecc_orch.epics.prose import Item, Reference
from ecc_orch.github.client import GitHub, Refused
from ecc_orch.github.shapes import Issue
from ecc_orch.plans.graph import depths
from ecc_orch.plans.names import first_free, slugify
from ecc_state.errors import EccError

_KEY_LENGTH = 40


class Task(Struct, frozen=True):
    key: str  # stays the same when tasks are reordered, and names its worker
    title: str
    done: bool
    detail: str = ""
    item: Item | None = None
    issue: Issue | None = None
    after: tuple[str, ...] = ()  # the keys of other tasks
    needs: tuple[Reference, ...] = ()  # issues outside the epic


def marker(epic: Epic, key: str) -> str:
    """In the body of a sub-issue that was made from a line of the checklist."""
    return f"<!-- ecc-task:{epic.number}/{key} -->"


def tasks_of(github: GitHub, epic: Epic) -> list[Task]:
    sub_issues = {_reference(epic, one): one for one in _optional(github, f"issues/{epic.number}/sub_issues")}
    tasks: dict[str, Task] = {}
    for item in epic.prose.items:
        key = first_free(slugify(item.plain_title, "task")[:_KEY_LENGTH].rstrip("-"), tasks.__contains__)
        named, alone = prose.subject(item.plain_title, epic.repo)
        made = next((one for one, issue in sub_issues.items() if marker(epic, key) in (issue.body or "")), None)
        same_title = next((one for one, issue in sub_issues.items() if issue.title.strip() == item.plain_title), None)
        reference = made or (named if named not in item.needs else None)
        issue = (sub_issues.pop(reference, None) if reference else None) or (
            sub_issues.pop(same_title) if same_title else None
        )
        issue = issue or (look_up(github, named) if named and alone else None)
        if issue and alone:
            key = first_free(f"issue-{issue.number}", tasks.__contains__)
        tasks[key] = _task(epic, key, item, issue, issue.title if issue and alone else item.plain_title)
    for issue in sub_issues.values():
        key = first_free(f"issue-{issue.number}", tasks.__contains__)
        tasks[key] = _task(epic, key, None, issue, issue.title)
    ordered = [_with_dependencies(github, epic, task, list(tasks.values())) for task in tasks.values()]
    try:
        depths({task.key: task.after for task in ordered}, {})
    except EccError as error:
        circle = error.message.rpartition(": ")[2]
        raise EccError(
            f"the tasks of #{epic.number} depend on each other in a circle: {circle}", "take one out"
        ) from error
    return ordered


def _task(epic: Epic, key: str, item: Item | None, issue: Issue | None, title: str) -> Task:
    """A line's box says whether it is done. Without a line, the block does."""
    done = bool(issue and issue.closed) or (item.done if item else key in epic.state.ecc.landed)
    texts = (item.detail if item else "", prose.visible(issue.body or "") if issue else "")
    return Task(key, title, done, texts[1] if texts[0] in texts[1] else "\n\n".join(filter(None, texts)), item, issue)


def _with_dependencies(github: GitHub, epic: Epic, task: Task, every: list[Task]) -> Task:
    by_issue = {_reference(epic, other.issue): other.key for other in every if other.issue}
    needed = list(task.item.needs) if task.item else []
    if task.issue:
        theirs = prose.read(task.issue.body or "", task.issue.repo or epic.repo).needs
        elsewhere = _reference(epic, task.issue).repo
        needed += [
            Reference(None if one.repo == epic.repo.lower() else one.repo or elsewhere, one.number) for one in theirs
        ]
        needed += _blockers(github, epic, task.issue)
    named = [key for words in (task.item.after if task.item else ()) for key in _named(epic, task, words, every)]
    after = dict.fromkeys([*named, *(by_issue[one] for one in needed if one in by_issue)])
    outside = (one for one in dict.fromkeys(needed) if one not in by_issue and one != Reference(None, epic.number))
    return replace(task, after=tuple(key for key in after if key != task.key), needs=tuple(outside))


def _named(epic: Epic, task: Task, words: str, every: list[Task]) -> Iterator[str]:
    """By their places in the checklist, or by their titles. Anything else, such as `(after login)`, is just words."""
    by_title = {other.title.casefold(): other.key for other in every}
    parts = [words] if words.strip().casefold() in by_title else re.split(r",|\band\b", words)
    for part in (part.strip(' "').casefold() for part in parts):
        if place := re.fullmatch(r"(?:tasks? )?([0-9]{1,6})", part):
            if not 1 <= int(place[1]) <= len(epic.prose.items):
                raise EccError(f'"{task.title}" comes after task {place[1]}, and #{epic.number} has no such task')
            yield every[int(place[1]) - 1].key
        elif part in by_title:
            yield by_title[part]


def dependencies_of(github: GitHub, epic: Epic, *, afresh: bool = False) -> list[Reference]:
    """ECC puts every issue that the text mentions into the block. So only the others count there."""
    mentioned = prose.references(epic.text, epic.repo)
    in_block = [one for number in epic.state.dependencies if (one := Reference(None, number)) not in mentioned]
    found = [*epic.prose.needs, *_blockers(github, epic, epic.issue), *([] if afresh else in_block)]
    return [one for one in dict.fromkeys(found) if one != Reference(None, epic.number)]


def still_open(github: GitHub, references: list[Reference]) -> list[Reference]:
    """One that cannot be found is not known to be closed."""
    return [one for one in references if not ((issue := look_up(github, one)) and issue.closed)]


def look_up(github: GitHub, reference: Reference) -> Issue | None:
    return github.find(f"/repos/{reference.repo or github.repo}/issues/{reference.number}", Issue)


def _blockers(github: GitHub, epic: Epic, issue: Issue) -> list[Reference]:
    if issue.issue_dependencies_summary and issue.issue_dependencies_summary.total_blocked_by == 0:
        return []
    path = f"/repos/{issue.repo or epic.repo}/issues/{issue.number}/dependencies/blocked_by"
    return [_reference(epic, blocker) for blocker in _optional(github, path)]


def _optional(github: GitHub, path: str) -> list[Issue]:
    """Older Enterprise servers have neither sub-issues nor dependencies."""
    pages = github.pages(path, Issue)
    try:
        first = next(pages)
    except Refused as refusal:
        if refusal.status not in (404, 410):
            raise
        return []
    return [*first, *(issue for page in pages for issue in page)]


def _reference(epic: Epic, issue: Issue) -> Reference:
    return Reference(None if issue.repo.lower() in ("", epic.issue.repo.lower()) else issue.repo.lower(), issue.number)


def in_block(tasks: list[Task]) -> list[dict[str, object]]:
    return [{"title": task.item.title if task.item else task.title, "done": task.done} for task in tasks]
