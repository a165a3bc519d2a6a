"""Reading and changing an epic on GitHub, and keeping its record here.

A change is the body, then the labels, then a comment. The body goes first and says which comment is owed, so whoever
comes next can finish a change that was cut short, and can tell when it is finished.
"""

import os
from collections.abc import Callable
from functools import cached_property
from typing import TypeVar
from urllib.parse import quote

import msgspec
from msgspec import Struct

from ecc_orch.epics import audits, block, records
from ecc_orch.epics.block import Audit, Block
from ecc_orch.epics.epic import Epic, epic_from
from ecc_orch.epics.policy import Policy
from ecc_orch.github.client import GitHub, Refused, Unsure, until_sure
from ecc_orch.github.shapes import Issue, Label
from ecc_state.errors import EccError
from ecc_state.files import locked
from ecc_state.home import private_dir
from ecc_state.store import Row, Store

T = TypeVar("T")


class Change(Struct, frozen=True):
    word: audits.Word  # as in "ECC coordination claimed"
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
        """Nothing is written if it is as wanted already, unless `anyway`. Call it within `settle`."""
        ours = {key: value for key, value in (epic.block.get("ecc") or {}).items() if value} | change.ours
        wanted = epic.block | change.keys | {"ecc": {key: value for key, value in ours.items() if value}}
        body = epic.body if change.body is None else change.body
        owed = audits.owed(self.github, epic)
        same = epic.has_block and body == epic.body and wanted == {"ecc": {}} | epic.block
        if not same or (anyway and not owed):
            audit = audits.new(epic, change.word)
            owed, now = [*owed, audit], audit.at
            wanted["ecc"] = wanted["ecc"] | {"audits": msgspec.to_builtins(owed)}
            wanted |= {"labels": epic.issue.label_names, "lastAction": action, "lastActionAt": now, "lastSyncAt": now}
            changed = self.as_it_would_be(epic, body, wanted)
            if not self.github.read_only:
                audits.draft(epic, audit, changed.state, change.facts, self.actor)
                self._write_body(epic, changed.body)
            epic, self.changed = changed, True
        if not self.github.read_only:
            self.record(epic)
            epic = self._finish(epic, [audit for audit in owed if audits.is_ours_to_post(epic, audit)])
            self.record(epic)
        return epic

    def as_it_would_be(self, epic: Epic, body: str, wanted: Block) -> Epic:
        try:
            body = block.written(body, self.policy.section_marker, wanted)
        except EccError as error:
            raise error.about(f"epic #{epic.number}") from error
        return epic_from(epic.repo, msgspec.structs.replace(epic.issue, body=body), self.policy)

    def _write_body(self, epic: Epic, body: str) -> None:
        """GitHub cannot make an edit conditional, so this is as near as it gets."""
        path = f"issues/{epic.number}"

        def require_unedited() -> None:
            if (self.github.get(path, Issue).body or "") != epic.body:
                raise Unsure(f"epic #{epic.number} keeps being edited", "running the command again is safe")

        self.github.write("PATCH", path, {"body": body}, before=require_unedited)

    def _finish(self, epic: Epic, owed: list[Audit]) -> Epic:
        if not owed:
            return epic
        self.changed = True
        missing, surplus = epic.label_changes(self.policy)
        present = epic.issue.label_names
        if missing:  # the repository may spell one in another case
            added = self.github.write("POST", f"issues/{epic.number}/labels", {"labels": missing}, list[Label])
            present = [label.name for label in added]
        for label in surplus:
            try:
                self.github.write("DELETE", f"issues/{epic.number}/labels/{quote(label, safe='')}")
            except Refused as refusal:
                if refusal.status != 404:
                    raise
        for audit in owed:
            self.github.write("POST", f"issues/{epic.number}/comments", {"body": audits.comment(epic, audit)})
        labels = [label for label in present if label not in surplus]
        return msgspec.structs.replace(epic, issue=msgspec.structs.replace(epic.issue, labels=[*labels]))
