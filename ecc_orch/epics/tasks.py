"""An epic's tasks, from its checklist and its sub-issues, and what it and they depend on."""

from collections import Counter

from msgspec import Struct
from msgspec.structs import replace

from ecc_orch.epics import ordering, prose
from ecc_orch.epics.digest import digest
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
    mark: str = ""  # for the body of a sub-issue that is made from its line
    unknown: bool = False  # its line is just the number of an issue that cannot be found

    @property
    def heading(self) -> str:
        return self.item.heading if self.item else ""

    @property
    def full_title(self) -> str:
        return f"{self.heading}: {self.title}" if self.heading else self.title

    @property
    def wording(self) -> str:
        """Work counts only for a task that still reads as it did when the work began."""
        return digest(self.title, self.detail, self.heading, self.issue and self.issue.number)


class _Line(Struct, frozen=True):
    item: Item
    title: str
    key: str
    mark: str


def _lines(epic: Epic, sub_issues: list[Issue]) -> list[_Line]:
    """Those with one slug are told apart by their titles and headings, so that it does not matter which comes first."""
    items = epic.prose.items
    known = {title.casefold() for title in (*map(Item.title_without, items), *(one.title for one in sub_issues))}
    titles = [item.title_without(lambda words: ordering.read(words, known, epic.repo).complete) for item in items]
    slugs = [slugify(title, "task")[:_KEY_LENGTH].rstrip("-") for title in titles]
    uses, lines, seen = Counter(slugs), [], Counter[str]()
    for item, title, slug in zip(items, titles, slugs, strict=True):
        tag = digest(title, item.heading)[:6]
        seen[tag] += 1
        tag += f"-{seen[tag]}" * (seen[tag] > 1)
        key = f"{slug}-{tag}" if uses[slug] > 1 else slug
        lines.append(_Line(item, title, key, f"<!-- ecc-task:{epic.number}/{slug}/{tag} -->"))
    return lines


def _take_sub_issue(line: _Line, named: Reference | None, free: dict[Reference, Issue]) -> Issue | None:
    reworded = line.mark.rpartition("/")[0] + "/"
    fitting = [named] if named in free and named not in line.item.needs else []
    fitting += [one for one, issue in free.items() if issue.title.strip() == line.title]
    fitting += [one for one, issue in free.items() if reworded in (issue.body or "")]
    return free.pop(fitting[0]) if fitting else None


def tasks_of(github: GitHub, epic: Epic) -> list[Task]:
    sub_issues = _optional(github, f"issues/{epic.number}/sub_issues")
    lines = _lines(epic, sub_issues)
    made = {line.mark: one for one in reversed(sub_issues) for line in lines if line.mark in (one.body or "")}
    free = {_reference(epic, one): one for one in sub_issues if one not in made.values()}
    tasks: dict[str, Task] = {}
    for line in lines:
        named, alone = prose.subject(line.item.title_without(), epic.repo)
        issue = made.get(line.mark) or _take_sub_issue(line, named, free)
        issue = issue or (look_up(github, named) if named and alone else None)
        key, title = (f"issue-{issue.number}", issue.title) if issue and alone else (line.key, line.title)
        key = first_free(key, tasks.__contains__)
        tasks[key] = replace(_task(epic, key, line.item, issue, title), mark=line.mark, unknown=alone and not issue)
    for issue in free.values():
        key = first_free(f"issue-{issue.number}", tasks.__contains__)
        tasks[key] = _task(epic, key, None, issue, issue.title)
    by_title: dict[str, list[str]] = {}
    for task in tasks.values():
        for title in {task.title, task.item.title_without() if task.item else task.title}:
            by_title.setdefault(title.casefold(), []).append(task.key)
    by_issue = {_reference(epic, task.issue): task.key for task in tasks.values() if task.issue}
    by_place = {task.item.place: task.key for task in tasks.values() if task.item}
    ordered = [_with_dependencies(github, epic, task, by_title, by_issue, by_place) for task in tasks.values()]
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


def _with_dependencies(
    github: GitHub,
    epic: Epic,
    task: Task,
    by_title: dict[str, list[str]],
    by_issue: dict[Reference, str],
    by_place: dict[int, str],
) -> Task:
    needed = list(task.item.needs) if task.item else []
    if task.issue:
        try:
            theirs = prose.read(task.issue.body or "", task.issue.repo or epic.repo).needs
        except EccError as error:
            raise error.about(f"{_reference(epic, task.issue)}, a task of epic #{epic.number}") from error
        elsewhere = _reference(epic, task.issue).repo
        needed += [
            Reference(None if one.repo == epic.repo.lower() else one.repo or elsewhere, one.number) for one in theirs
        ]
        needed += _blockers(github, epic, task.issue)
    named: list[str] = []
    for order in (ordering.read(words, by_title, epic.repo) for words in (task.item.after if task.item else ())):
        for place in (place for span in order.places for place in (span[0], span[-1])):
            if order.complete and not 1 <= place <= epic.prose.places:
                raise EccError(f'"{task.title}" comes after task {place}, and #{epic.number} has no such task')
        named += [by_place[at] for span in order.places for at in span[: epic.prose.places + 1] if at in by_place]
        named += [key for title in order.titles for key in by_title[title]]
        needed += order.issues
    after = dict.fromkeys([*named, *(by_issue[one] for one in needed if one in by_issue)])
    outside = (one for one in dict.fromkeys(needed) if one not in by_issue and one != Reference(None, epic.number))
    return replace(task, after=tuple(key for key in after if key != task.key), needs=tuple(outside))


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
