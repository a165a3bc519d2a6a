"""Turning conversations, as they now stand, into a checkpoint."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from ecc_orch.checkpoints import metadata, writing
from ecc_orch.checkpoints.copying import copy_of
from ecc_orch.checkpoints.metadata import Ours, Session, Usage
from ecc_orch.checkpoints.stores import Stores
from ecc_orch.conversations import tracking
from ecc_orch.conversations.formats import TITLES, format_of
from ecc_orch.conversations.privacy import Redactor
from ecc_orch.usage.tally import Tally
from ecc_state import __version__, conversations
from ecc_state.clock import iso
from ecc_state.conversations import Conversation
from ecc_state.records import Tokens
from ecc_state.store import Store


class Occasion(Struct, frozen=True, kw_only=True):
    checkpoint: str
    at: float
    worktree: str
    branch: str | None = None
    files: list[str] = []  # that the commit changes
    kind: str | None = None
    skills: list[str] | None = None


class Progress(Struct, frozen=True):
    """How far a conversation has got."""

    turns: int = 0
    lines: int = 0
    usage: Usage = Usage()
    cost_usd: float | None = 0

    @classmethod
    def of(cls, turns: int, lines: int, spent: Tally | None) -> "Progress":
        if spent is None:
            return cls(turns, lines)
        below = _usage([spent.subagents], spent.subagent_calls)
        own = _usage(list(spent.tokens.values()), spent.calls).plus(below, -1)
        return cls(turns, lines, own.plus(Usage(subagent_tokens=below)), spent.cost_usd)


def capture(
    store: Store, stores: Stores, occasion: Occasion, authors: Sequence[Conversation], until: Mapping[str, float] = {}
) -> None:
    """Call with the repository locked. Doing it again for the same checkpoint brings that up to date.

    `until` holds back, for a conversation's next checkpoint, the tokens that it used after a time.
    """
    made = [_slot(store, stores, occasion, author, until.get(author.id)) for author in authors]
    on_branch = occasion.kind != metadata.IMPORTED and stores.prefers_branch(occasion.worktree)
    writing.put(stores, occasion.checkpoint, [slot for slot, _ in made], on_branch=on_branch)
    with store.transaction():
        for author, (_, reached) in zip(authors, made, strict=True):
            latest = conversations.find(store, author.id) or author
            if latest.last_checkpoint != occasion.checkpoint:
                latest = replace(latest, checkpoints=latest.checkpoints + 1, linked_before=latest.linked)
            # An import is linked to no commit, so its tokens are still there for one.
            linked = latest.linked if occasion.kind == metadata.IMPORTED else msgspec.to_builtins(reached)
            branch = occasion.branch or latest.branch
            conversations.save(
                store, replace(latest, last_checkpoint=occasion.checkpoint, linked=linked, branch=branch)
            )


def _slot(
    store: Store, stores: Stores, occasion: Occasion, author: Conversation, until: float | None
) -> tuple[writing.Slot, Progress]:
    redactor = Redactor(tracking.worker_of(store, author))
    outline = format_of(author.agent).outline(Path(author.transcript), author.id)
    spent = tracking.read_tally(author, until)
    copy = copy_of(stores, author, redactor)
    again = author.last_checkpoint == occasion.checkpoint
    before = msgspec.convert(author.linked_before if again else author.linked, Progress)
    reached = Progress.of(outline.turns, copy.events, spent)
    # A second commit in one turn has the same prompt behind it.
    prompts = redactor.texts(outline.prompts[-max(1, reached.turns - before.turns) :])
    cost = None if reached.cost_usd is None else round(max(0, reached.cost_usd - (before.cost_usd or 0)), 10)
    session = Session(
        cli_version=f"ecc {__version__}",
        checkpoint_id=occasion.checkpoint,
        session_id=author.id,
        strategy=metadata.STRATEGY,
        created_at=iso(occasion.at),
        branch=occasion.branch or None,
        checkpoints_count=len(prompts),
        files_touched=sorted(file.encode(errors="replace").decode() for file in occasion.files or author.files),
        agent=TITLES[author.agent],
        model=spent.model if spent else None,
        kind=occasion.kind,
        review_skills=occasion.skills,
        checkpoint_transcript_start=before.lines,
        transcript_lines_at_start=before.lines,
        token_usage=reached.usage.plus(before.usage, -1) if spent else None,
        ecc=Ours(cost if spent else None),
    )
    texts = {
        metadata.HASH: copy.content_hash(stores),
        metadata.PROMPTS: metadata.PROMPT_SEPARATOR.join(prompts).encode(errors="replace"),
    }
    return writing.make_slot(stores, session, texts, copy.chunks), reached


def _usage(tokens: list[Tokens], calls: int) -> Usage:
    written = sum(part.cache_write + part.cache_write_hour for part in tokens)
    fresh, read, output = (sum(getattr(part, kind) for part in tokens) for kind in ("input", "cache_read", "output"))
    return Usage(fresh, written, read, output, calls)
