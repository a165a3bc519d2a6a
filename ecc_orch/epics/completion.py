"""Validating, reviewing and publishing. Each is about one commit."""

import os
from typing import NamedTuple

from ecc_orch.epics import pull_request, tasks, work
from ecc_orch.epics.checking import Checker, Finding
from ecc_orch.epics.desk import Change, Desk
from ecc_orch.epics.digest import digest
from ecc_orch.epics.epic import Epic
from ecc_orch.epics.prose import Reference
from ecc_orch.epics.tasks import Task
from ecc_orch.epics.ticking import tick_what_has_landed
from ecc_orch.system.environment import OWNER
from ecc_state.errors import EccError
from ecc_state.text import counted, listed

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
    epic = tick_what_has_landed(desk, number)
    commit = work.commit_of(desk.github, epic)
    if commit and epic.state.branch and epic.state.ecc.landed_commit and (git := work.checkout()):
        work.require_landed_work(desk.github, git, epic, epic.state.branch, commit)
    checked = checker(epic, commit)
    epic = desk.read_open(number)  # that took a while
    findings, missing = _paperwork(desk, epic, tasks.tasks_of(desk.github, epic))
    findings.append(checked)
    failed = [f"{one.check}: {one.detail}" for one in findings if not one.ok]
    ours = {"validatedCommit": None if failed else commit, "validationDigest": digest(commit, *findings)}
    ours["checkFailedOn"] = None if checked.ok else commit
    state, keys = epic.state, {"validation": "failed" if failed else "passed"}
    news = (state.validation, state.ecc.validation_digest) != (keys["validation"], ours["validationDigest"])
    if state.status != "published" and news:
        undone = {"status": "claimed" if state.owner else "available"} if state.status == "validated" else {}
        keys |= undone if failed else {"status": "validated", **epic.at_stage("ready")}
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
        keys |= {"status": status, **epic.at_stage(stage)}
    facts = {"review": verdict, "Commit": commit, "Note": note}
    return desk.change(epic, "review", Change("reviewed", keys, ours, facts)), commit


def _named_commit(revision: str) -> str:
    if commit := work.require_checkout("look up --commit").commit_of(revision):
        return commit
    raise EccError(f'there is no commit "{revision}" here', "fetch it first")


def publish(desk: Desk, number: int, to: pull_request.Destination | None) -> tuple[Epic, list[str]]:
    """With the steps towards its pull request."""
    epic = desk.read_open(number)
    commit, found = work.commit_of(desk.github, epic), tasks.tasks_of(desk.github, epic)
    if not commit and epic.state.branch:
        raise EccError(f"cannot publish epic #{number}: {epic.state.branch} is neither here nor on GitHub", "push it")
    if not commit:
        raise EccError(f"cannot publish epic #{number}: there is no commit here", "go to a clone that has its work")
    _require_publishable(desk, epic, commit, found)
    url, steps = epic.state.ecc.pull_request, list[str]()
    if to:
        url, steps = pull_request.open_for(desk.github, epic, found, commit, to)
        epic = desk.read_open(number)  # that took a while
        _require_publishable(desk, epic, commit, found := tasks.tasks_of(desk.github, epic))
    keys = {"status": "published", **epic.at_stage("done")}
    facts = {"validation": "passed", "Commit": commit, "Pull request": url}
    facts |= {"Tasks done": "; ".join(task.title for task in found) or None}
    ours = {"publishedCommit": commit, "pullRequest": url}
    return desk.change(epic, "publish", Change("published", keys, ours, facts)), steps


def _require_publishable(desk: Desk, epic: Epic, commit: str, found: list[Task]) -> None:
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
