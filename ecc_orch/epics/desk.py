"""Reading and changing an epic on GitHub, and keeping its record here.

A change is the body, then the labels, then a comment. The body goes first and says which comment is owed, so whoever
comes next can finish a change that was cut short, and can tell when it is finished.
"""

import hashlib
import os
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import TypeVar
from urllib.parse import quote

import msgspec
from msgspec import Struct

from ecc_orch.epics import block, records
from ecc_orch.epics.block import Audit, Block
from ecc_orch.epics.epic import Epic, epic_from
from ecc_orch.epics.policy import Policy
from ecc_orch.github.client import GitHub, Refused, until_sure
from ecc_orch.github.shapes import Comment, Issue
from ecc_orch.redaction import redact_lightly
from ecc_state.clock import epoch, now_iso
from ecc_state.errors import EccError
from ecc_state.files import locked
from ecc_state.home import private_dir
from ecc_state.store import Row, Store
from ecc_state.text import shorten, unmentioning

_GRACE_SECONDS = 120  # for another's process to post its own comment

T = TypeVar("T")


class Change(Struct, frozen=True):
    word: str  # as in "ECC coordination claimed"
    keys: Block = {}
    ours: Row = {}  # under `ecc`
    facts: Row = {}  # further lines of the comment
    body: str | None = None  # if the human text changes too


class Desk:
    def __init__(
        self, store: Store, github: GitHub, policy: Policy, actor: str | None = None, *, remembers: bool
    ) -> None:
        self.store, self.github, self.policy, self._actor = store, github, policy, actor
        self.remembers = remembers  # whether the store may be written to
        self.changed = False

    @cached_property
    def actor(self) -> str:
        if name := self._actor or self.github.viewer or os.environ.get("GITHUB_ACTOR"):
            return name
        raise EccError("cannot tell who you are on GitHub", "check GH_TOKEN, or pass --actor NAME")

    def settle(self, number: int, operation: Callable[[], T]) -> T:
        """Carry an operation through, with no other process of this machine at the same epic."""
        with locked(private_dir("epics", records.epic_id(self.github.repo, number))):
            return until_sure(operation)

    def read(self, number: int) -> Epic:
        issue = self.github.find(f"issues/{number}", Issue)
        if issue is None:
            self.github.default_branch  # noqa: B018  If it is the repository that is missing, this says so.
            raise EccError(f"{self.github.repo} has no issue #{number}", "`ecc epic list` shows the epics")
        if issue.number != number:
            raise EccError(f"#{number} has moved to {issue.html_url}", "use its new repository and number")
        return epic_from(self.github.repo, issue, self.policy)

    def read_open(self, number: int) -> Epic:
        epic = self.read(number)
        if epic.issue.closed:
            self.record(epic)
            raise EccError(f"epic #{number} is closed", "reopen it on GitHub")
        return epic

    def record(self, epic: Epic, **local: object) -> None:
        if self.remembers:
            records.record(self.store, epic, self.github.api, local)

    def change(self, epic: Epic, action: str, change: Change, *, anyway: bool = False) -> Epic:
        """`epic` must have just been read. Nothing is written if it is as wanted already, unless `anyway`."""
        ours = {key: value for key, value in (epic.block.get("ecc") or {}).items() if value} | change.ours
        wanted = epic.block | change.keys | {"ecc": {key: value for key, value in ours.items() if value}}
        body = epic.body if change.body is None else change.body
        owed = self.owed(epic)
        same = epic.has_block and body == epic.body and wanted == {"ecc": {}} | epic.block
        if not same or (anyway and not owed):
            self.changed = True
            now = now_iso()
            audit = Audit(
                os.urandom(6).hex(), self.actor, now, epic.issue.updated_at, self._comment(epic, wanted, change)
            )
            owed = [*owed, audit]
            wanted["ecc"] = wanted["ecc"] | {"audits": msgspec.to_builtins(owed)}
            wanted |= {"labels": epic.issue.label_names, "lastAction": action, "lastActionAt": now, "lastSyncAt": now}
            epic = self._with_body(epic, block.written(body, self.policy.section_marker, wanted))
        if not self.github.read_only:
            self.record(epic)
            epic = self._finish(epic, [audit for audit in owed if self._is_ours_to_post(audit)])
            self.record(epic)
        return epic

    def _with_body(self, epic: Epic, body: str) -> Epic:
        if not self.github.read_only:
            self.github.write("PATCH", f"issues/{epic.number}", {"body": body})
        return epic_from(epic.repo, msgspec.structs.replace(epic.issue, body=body), self.policy)

    def owed(self, epic: Epic) -> list[Audit]:
        if not (audits := epic.state.ecc.audits):
            return []
        since = min(audit.since for audit in audits)
        recent = {"since": since} if _seconds(since) else {}
        posted = "".join(one.body for one in self.github.every(f"issues/{epic.number}/comments", Comment, **recent))
        return [audit for audit in audits if _marker(audit) not in posted]

    def _is_ours_to_post(self, audit: Audit) -> bool:
        return audit.by == self.actor or abs(time.time() - _seconds(audit.at)) > _GRACE_SECONDS

    def _finish(self, epic: Epic, owed: list[Audit]) -> Epic:
        if not owed:
            return epic
        self.changed = True
        missing, surplus = epic.label_changes(self.policy)
        if missing:
            self.github.write("POST", f"issues/{epic.number}/labels", {"labels": missing})
        for label in surplus:
            try:
                self.github.write("DELETE", f"issues/{epic.number}/labels/{quote(label, safe='')}")
            except Refused as refusal:
                if refusal.status != 404:
                    raise
        for audit in owed:
            self.github.write("POST", f"issues/{epic.number}/comments", {"body": _rendered(audit)})
        labels = [label for label in (*epic.issue.label_names, *missing) if label not in surplus]
        return msgspec.structs.replace(epic, issue=msgspec.structs.replace(epic.issue, labels=[*labels]))

    def _comment(self, epic: Epic, wanted: Block, change: Change) -> str:
        state = block.state_of(wanted)
        facts = {"Repo": epic.repo, "Issue": f"#{epic.number}", "Status": state.status}
        facts |= {"Owner": state.owner or "(unassigned)", "Branch": state.branch or "(none)"}
        facts |= {"Validation": state.validation, "Review": state.review} | change.facts
        lines = (
            f"{key}: {shorten(' '.join(redact_lightly(str(value)).split()), 1000)}"
            for key, value in facts.items()
            if value is not None
        )
        return "\n".join([f"ECC coordination {change.word}", *lines, "", f"Recorded by ecc for {self.actor}."])


def _marker(audit: Audit) -> str:
    return f"<!-- ecc-audit:{quote(audit.id)} -->"


def _rendered(audit: Audit) -> str:
    """Escaped only now, since whoever can edit the issue could have written it."""
    return "\n".join([*map(unmentioning, audit.text.split("\n")[:30]), _marker(audit)])


def _seconds(moment: str) -> float:
    with suppress(ValueError, OverflowError):
        return epoch(moment)
    return 0


def digest(*parts: object) -> str:
    """Kept in the block, it tells a command that is being repeated from one that has something new to say."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:8]
