"""Tracked conversations. One that no worker owns is a session too, so that `sessions` and `status` show it."""

from typing import Any

import msgspec
from msgspec import Struct

from ecc_state import events
from ecc_state.clock import iso
from ecc_state.sql import conversations as sql
from ecc_state.sql.sessions import UPSERT as UPSERT_SESSION
from ecc_state.statuses import LIVE, Condition
from ecc_state.store import Store

ADAPTER = "conversation"


class Conversation(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The only text of the transcript's in it is `last_prompt`, which is redacted."""

    id: str
    agent: str
    transcript: str
    folder: str  # where its agent stands
    condition: Condition = "ended"
    git_dir: str | None = None
    worktree: str | None = None
    worktree_id: str | None = None
    branch: str | None = None  # of its last checkpoint
    worker: str | None = None  # a uid
    started_at: float = 0
    last_active: float = 0
    ended_at: float | None = None
    mid_turn: bool = False
    turns: int = 0
    files: tuple[str, ...] = ()
    last_prompt: str | None = None
    last_prompt_turn: int = 0
    stamp: tuple[int, ...] = ()  # changes whenever the transcript does
    looked_at: float = 0
    spent: dict[str, Any] | None = None  # its latest tally, which outlasts the transcript
    checkpoints: int = 0
    last_checkpoint: str | None = None
    linked: dict[str, Any] = {}  # how far it had got at its last checkpoint
    resumed_at: float = 0

    @property
    def live(self) -> bool:
        return self.condition in LIVE

    @property
    def status(self) -> str:
        return "ended" if not self.live else "active" if self.mid_turn else "idle"


def _load(store: Store, statement: str, **values: object) -> list[Conversation]:
    return [msgspec.json.decode(row["record"], type=Conversation) for row in store.rows(statement, **values)]


def find(store: Store, conversation_id: str) -> Conversation | None:
    return next(iter(_load(store, sql.BY_ID, id=conversation_id)), None)


def beginning_with(store: Store, start: str) -> list[Conversation]:
    return _load(store, sql.BY_PREFIX, start=start, end=f"{start}\x7f")


def listed(store: Store, git_dir: str | None) -> list[Conversation]:
    """Of one repository, or of all. The last to start comes first."""
    return _load(store, sql.OF_REPOSITORY, git_dir=git_dir) if git_dir else _load(store, sql.EVERY)


def live(store: Store) -> list[Conversation]:
    return _load(store, sql.LIVE)


def save(store: Store, conversation: Conversation) -> None:
    """A change of condition is an event."""
    with store.transaction():
        before = find(store, conversation.id)
        store.execute(
            sql.UPSERT,
            id=conversation.id,
            git_dir=conversation.git_dir,
            live=conversation.live,
            started_at=conversation.started_at,
            record=msgspec.json.encode(conversation).decode(),
        )
        if conversation.worker:
            return
        _save_as_session(store, conversation)
        if not before or before.condition != conversation.condition:
            events.append(store, f"conversation-{conversation.condition}", conversation.id, None, {})


def _save_as_session(store: Store, conversation: Conversation) -> None:
    state = "stale" if conversation.condition == "stale" else conversation.status
    state = state if conversation.live else "completed"
    worker = {"id": conversation.id, "state": state, "branch": conversation.branch, "worktree": conversation.worktree}
    store.execute(
        UPSERT_SESSION,
        id=conversation.id,
        adapter_id=ADAPTER,
        harness=conversation.agent,
        state=state,
        repo_root=conversation.worktree,
        started_at=iso(conversation.started_at),
        ended_at=conversation.ended_at and iso(conversation.ended_at),
        snapshot=msgspec.json.encode({"workers": [worker]}).decode(),
    )
