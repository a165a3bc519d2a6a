"""The comment that each change is owed.

The block only names it, since whoever can edit the issue can write that. Its text stays in the state folder that made
the change, and anybody else posts a fixed one.
"""

import os
import re
import time
from contextlib import suppress
from pathlib import Path
from typing import Literal, get_args

import msgspec

from ecc_orch.epics import records
from ecc_orch.epics.block import Audit, State
from ecc_orch.epics.epic import Epic
from ecc_orch.github.client import GitHub
from ecc_orch.github.shapes import Comment
from ecc_orch.redaction import redact_lightly
from ecc_state.clock import epoch, now_iso
from ecc_state.files import write_atomically
from ecc_state.home import private_dir
from ecc_state.store import Row
from ecc_state.text import shorten, unmentioning

_GRACE_SECONDS = 120  # for another's process to post its own comment
_MOST_OWED = 10

Word = Literal[
    "synced",
    "claimed",
    "released",
    "decomposed",
    "task landed",
    "validated",
    "validation failed",
    "reviewed",
    "published",
    "unblocked",
]


def new(epic: Epic, word: Word) -> Audit:
    return Audit(os.urandom(6).hex(), now_iso(), epic.issue.updated_at, word)


def draft(epic: Epic, audit: Audit, state: State, facts: Row, actor: str) -> None:
    told = {"Status": state.status, "Owner": state.owner or "(unassigned)", "Branch": state.branch or "(none)"}
    told |= {"Validation": state.validation, "Review": state.review} | facts
    lines = (
        f"{key}: {shorten(' '.join(redact_lightly(str(value)).split()), 1000)}"
        for key, value in told.items()
        if value is not None
    )
    named = {one.id for one in epic.state.ecc.audits}
    drafts = {key: text for key, text in _drafts(epic).items() if key in named}
    drafts[audit.id] = [*lines, "", f"Recorded by ecc for {actor}."]
    write_atomically(_file(epic), msgspec.json.encode(drafts))


def owed(github: GitHub, epic: Epic) -> list[Audit]:
    sound = (
        one for one in epic.state.ecc.audits if one.word in get_args(Word) and re.fullmatch("[0-9a-f]{12}", one.id)
    )
    if not (audits := list({one.id: one for one in sound}.values())[-_MOST_OWED:]):
        return []
    since = min(audit.since for audit in audits)
    recent = {"since": since} if _seconds(since) else {}
    posted = "".join(one.body for one in github.every(f"issues/{epic.number}/comments", Comment, **recent))
    return [audit for audit in audits if _marker(audit) not in posted]


def is_ours_to_post(epic: Epic, audit: Audit) -> bool:
    return audit.id in _drafts(epic) or abs(time.time() - _seconds(audit.at)) > _GRACE_SECONDS


def comment(epic: Epic, audit: Audit) -> str:
    head = [f"ECC coordination {audit.word}", f"Repo: {epic.repo}", f"Issue: #{epic.number}"]
    rest = _drafts(epic).get(audit.id, ["", "The block names this change, and whoever made it left no comment."])
    return "\n".join([*map(unmentioning, head + rest), _marker(audit)])


def _file(epic: Epic) -> Path:
    return private_dir("epics", records.epic_id(epic.repo, epic.number)) / "comments.json"


def _drafts(epic: Epic) -> dict[str, list[str]]:
    with suppress(FileNotFoundError, msgspec.DecodeError):
        return msgspec.json.decode(_file(epic).read_bytes(), type=dict[str, list[str]])
    return {}


def _marker(audit: Audit) -> str:
    return f"<!-- ecc-audit:{audit.id} -->"


def _seconds(moment: str) -> float:
    with suppress(ValueError, OverflowError):
        return epoch(moment)
    return 0
