"""Pushing an epic's commit, and opening its pull request."""

import re
from typing import NamedTuple

from ecc_orch.epics import work
from ecc_orch.epics.epic import Epic
from ecc_orch.epics.tasks import Task
from ecc_orch.github.client import GitHub
from ecc_orch.github.shapes import Pull
from ecc_state.errors import EccError
from ecc_state.text import shorten, unmentioning

_ISSUE = re.compile(r"(?:#|\bGH-|/issues/|/pull/)\d", re.IGNORECASE)
_CLOSING = re.compile(r"(?<![a-z])(?:c(?=lose)|f(?=ix)|r(?=esolve))", re.IGNORECASE)


class Destination(NamedTuple):
    base: str | None
    remote: str | None


def open_for(
    github: GitHub, epic: Epic, found: list[Task], commit: str, to: Destination
) -> tuple[str | None, list[str]]:
    """Its URL, and the steps that were taken. A dry run only names them."""
    branch, base, steps = epic.state.branch, to.base or github.default_branch, []
    if not branch:
        raise EccError(f"epic #{epic.number} has no branch", f"name one: `ecc epic claim {epic.number} --branch NAME`")
    if branch in (github.default_branch, base):
        raise EccError(f"will not push {branch}: a pull request needs a branch other than its base")
    if not github.branch_head(base):
        raise EccError(f'cannot open a pull request: {github.repo} has no branch "{base}"', "correct --base")
    if github.branch_head(branch) != commit:
        git = work.require_checkout("push")
        remote = to.remote or work.remote_of(git, epic.repo)
        steps.append(f"push {commit[:12]} to {branch} on {remote}")
        if not github.read_only:
            work.push(git, remote, commit, branch)
    for pull in github.every("pulls", Pull, state="open", head=f"{epic.repo.partition('/')[0]}:{branch}"):
        if pull.head.ref == branch:
            return pull.html_url, steps
    steps.append(f"open a pull request from {branch} into {base}")
    title = shorten(_closing_nothing(epic.issue.title), 256)  # it becomes the message of a squashed commit
    new = {"title": title, "head": branch, "base": base, "body": _body(epic, found, commit)}
    return None if github.read_only else github.write("POST", "pulls", new, Pull).html_url, steps


def _body(epic: Epic, found: list[Task], commit: str) -> str:
    lines = [f"Part of #{epic.number}. Validated at {commit}.", ""]
    for task in found:
        own = task.issue and task.issue.repo == epic.issue.repo and not (task.issue.closed or task.issue.pull_request)
        title = unmentioning(shorten(task.title, 200))
        lines.append(f"- {_closing_nothing(title)}" + (f" (closes #{task.issue.number})" if own and task.issue else ""))
    return shorten("\n".join(lines), 60_000)


def _closing_nothing(text: str) -> str:
    """A title such as "Fix #5" would close that issue."""
    return _CLOSING.sub("\\g<0>\u200b", text) if _ISSUE.search(text) else text
