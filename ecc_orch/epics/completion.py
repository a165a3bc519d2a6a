"""Validating, reviewing and publishing. Each is about one commit."""

import os
from typing import NamedTuple

from ecc_orch.epics import claims, running, tasks, work
from ecc_orch.epics.checking import Checker, Finding
from ecc_orch.epics.desk import Change, Desk, digest
from ecc_orch.epics.epic import Epic
from ecc_orch.epics.ownership import project
from ecc_orch.epics.prose import Reference
from ecc_orch.epics.tasks import Task
from ecc_orch.github.shapes import Pull
from ecc_orch.system.environment import OWNER
from ecc_state.errors import EccError
from ecc_state.text import counted, listed, shorten, unmentioning

_AFTER_REVIEW = {"approved": ("ready", "ready"), "requested": ("claimed", "in-progress")}


class Validation(NamedTuple):
    epic: Epic
    commit: str | None
    findings: list[Finding]
    missing: list[Reference]


def _paperwork(desk: Desk, epic: Epic, found: list[Task]) -> tuple[list[Finding], list[Reference]]:
    undone = [task.title for task in found if not task.done]
    needed = tasks.dependencies_of(desk.github, epic)
    missing = tasks.still_open(desk.github, needed)
    return [
        Finding(
            "tasks", not undone, f"not done: {listed(undone)}" if undone else f"{counted(len(found), 'task')} done"
        ),
        Finding(
            "dependencies",
            not missing,
            f"not closed: {listed(list(map(str, missing)))}" if missing else f"{len(needed)} closed",
        ),
    ], missing


def validate(desk: Desk, number: int, checker: Checker) -> Validation:
    epic = running.tick_what_has_landed(desk, number)
    commit = work.commit_of(desk.github, epic)
    checked = checker(epic, commit)
    epic = desk.read_open(number)  # that took a while
    findings, missing = _paperwork(desk, epic, tasks.tasks_of(desk.github, epic))
    findings.append(checked)
    failed = [f"{one.check}: {one.detail}" for one in findings if not one.ok]
    ours = {"validatedCommit": None if failed else commit, "validationDigest": digest(commit, *findings)}
    state, keys = epic.state, {"validation": "failed" if failed else "passed"}
    news = (state.validation, state.ecc.validation_digest) != (keys["validation"], ours["validationDigest"])
    if state.status != "published" and news:
        undone = {"status": "claimed" if state.owner else "available"} if state.status == "validated" else {}
        keys |= undone if failed else {"status": "validated", **project(epic, "ready")}
    facts = {"Commit": commit, "Reasons": "; ".join(failed) or None, "Check": None if failed else checked.detail}
    change = Change("validation failed" if failed else "validated", keys, ours, facts)
    return Validation(desk.change(epic, "validate", change), commit, findings, missing)


def review(desk: Desk, number: int, verdict: str, revision: str | None, note: str | None) -> tuple[Epic, str | None]:
    if verdict == "approved" and (os.environ.get(OWNER) or os.environ.get("ECC_WORKER")):
        raise EccError("a worker cannot approve an epic", "the operator does, from a shell of their own")
    epic = desk.read_open(number)
    commit = _named_commit(revision) if revision else work.commit_of(desk.github, epic)
    if epic.state.branch and not commit and verdict == "approved":
        raise EccError(f"there is nothing to approve: {epic.state.branch} is neither here nor on GitHub", "push it")
    ours = {"reviewedCommit": commit, "reviewDigest": digest(commit, verdict, desk.actor, note)}
    keys: dict[str, object] = {"review": verdict}
    if (epic.state.review, epic.state.ecc.review_digest) != (verdict, ours["reviewDigest"]):
        status, stage = _AFTER_REVIEW.get(verdict, ("blocked", "blocked"))
        status = "available" if status == "claimed" and not epic.state.owner else status
        keys |= {"status": status, **project(epic, stage)}
    facts = {"review": verdict, "Commit": commit, "Note": note}
    return desk.change(epic, "review", Change("reviewed", keys, ours, facts)), commit


def _named_commit(revision: str) -> str:
    if commit := work.require_checkout("look up --commit").commit_of(revision):
        return commit
    raise EccError(f'there is no commit "{revision}" here', "fetch it first")


def publish(desk: Desk, number: int, *, pull_request: bool, base: str | None, remote: str | None) -> Epic:
    epic = desk.read_open(number)
    commit, found = work.commit_of(desk.github, epic), tasks.tasks_of(desk.github, epic)
    _require_publishable(desk, epic, commit, found)
    url = epic.state.ecc.pull_request
    if pull_request:
        url = _open_pull_request(desk, epic, found, (commit, base, remote)) or url
        epic = desk.read_open(number)
    keys = {"status": "published", **project(epic, "done")}
    facts = {"validation": "passed", "Commit": commit, "Pull request": url}
    facts |= {"Tasks done": "; ".join(task.title for task in found) or None}
    return desk.change(
        epic, "publish", Change("published", keys, {"publishedCommit": commit, "pullRequest": url}, facts)
    )


def _require_publishable(desk: Desk, epic: Epic, commit: str | None, found: list[Task]) -> None:
    state, cannot = epic.state, f"cannot publish epic #{epic.number}"
    steps = [("validate", "validation", state.validation, "passed", state.ecc.validated_commit)]
    if desk.policy.review.required or state.review == "changes-requested":
        steps.append(("review", "review", state.review, "approved", state.ecc.reviewed_commit))
    for command, what, outcome, wanted, of_commit in steps:
        hint = f"run `ecc epic {command} {epic.number}`"
        if outcome != wanted:
            raise EccError(f"{cannot}: its {what} is {outcome}", hint)
        if of_commit != commit:
            was, now = (one[:12] if one else "no known commit" for one in (of_commit, commit))
            raise EccError(f"{cannot}: its {what} was of {was}, and its work is now at {now}", hint)
    for finding in _paperwork(desk, epic, found)[0]:
        if not finding.ok:
            raise EccError(f"{cannot}: {finding.check} {finding.detail}", f"then run `ecc epic validate {epic.number}`")


def _open_pull_request(
    desk: Desk, epic: Epic, found: list[Task], where: tuple[str | None, str | None, str | None]
) -> str | None:
    (commit, base, remote), github, branch = where, desk.github, epic.state.branch
    if not (branch and commit):
        raise EccError(f"epic #{epic.number} has no branch", f"name one: `ecc epic claim {epic.number} --branch NAME`")
    if branch in (github.default_branch, base):
        raise EccError(f"will not push {branch}: a pull request needs a branch other than its base")
    if github.read_only:
        return None
    if claims.branch_head(github, branch) != commit:
        git = work.require_checkout("push")
        work.push(git, remote or work.remote_of(git, epic.repo), commit, branch)
    for pull in github.every("pulls", Pull, state="open", head=f"{epic.repo.partition('/')[0]}:{branch}"):
        if pull.head.ref == branch:
            return pull.html_url
    lines = [f"Part of #{epic.number}. Validated at {commit}.", ""]
    for task in found:
        own = task.issue and task.issue.repo == epic.issue.repo and not (task.issue.closed or task.issue.pull_request)
        # A title such as "Fix #5" would close that issue.
        title = unmentioning(shorten(task.title, 200)).replace("#", "#\u200b")
        lines.append(f"- {title}" + (f" (closes #{task.issue.number})" if own and task.issue else ""))
    new = {"title": shorten(epic.issue.title, 256), "head": branch, "base": base or github.default_branch}
    return github.write("POST", "pulls", new | {"body": shorten("\n".join(lines), 60_000)}, Pull).html_url
