"""Turning conversations, as they now stand, into a checkpoint."""

from collections.abc import Collection, Sequence
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from ecc_orch.checkpoints import metadata, writing
from ecc_orch.checkpoints.copying import copy_of
from ecc_orch.checkpoints.metadata import Ours, Progress, Session, Usage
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


def progress_of(turns: int, lines: int, spent: Tally | None) -> Progress:
    if spent is None:
        return Progress(turns, lines)
    below = _usage([spent.subagents], spent.subagent_calls)
    own = _usage(list(spent.tokens.values()), spent.calls).plus(below, -1)
    return Progress(turns, lines, own.plus(Usage(subagent_tokens=below)), spent.cost_usd)


def capture(
    store: Store, stores: Stores, occasion: Occasion, authors: Sequence[Conversation], followed: Collection[str] = ()
) -> None:
    """Call with the repository locked. Doing it again brings the checkpoint up to date, if it is still their last.

    Those in `followed` have another checkpoint waiting, to which belongs whatever they did after this commit.
    """
    existing = stores.find(occasion.checkpoint)
    made: list[tuple[Conversation, writing.Slot, Progress | None]] = []
    for author in authors:
        slots = existing.sessions.items() if existing else ()
        slot, old = next(((slot, one) for slot, one in slots if one.session_id == author.id), (None, None))
        if existing and old and not _is_its_last(old, author):
            # Later checkpoints count from here, so only its kind may change.
            kept = replace(old, kind=occasion.kind, review_skills=occasion.skills)
            relabelled = writing.relabelled(stores, f"{existing.tree}:{slot}", kept) if occasion.kind else None
            made += [(author, relabelled, None)] if relabelled else []
        else:
            made.append((author, *_slot(store, stores, occasion, (author, old), author.id in followed)))
    on_branch = occasion.kind != metadata.IMPORTED and stores.prefers_branch(occasion.worktree)
    if made:
        writing.put(stores, occasion.checkpoint, [slot for _, slot, _ in made], on_branch=on_branch)
    with store.transaction():
        for author, _, reached in made:
            if reached:
                conversations.save(store, _after(conversations.find(store, author.id) or author, occasion, reached))


def _is_its_last(old: Session, author: Conversation) -> bool:
    if not (old.ecc and old.ecc.reached):
        return False
    return old.kind == metadata.IMPORTED or old.ecc.reached.usage.total >= _linked(author).usage.total


def _linked(author: Conversation) -> Progress:
    return msgspec.convert(author.linked, Progress)


def _after(author: Conversation, occasion: Occasion, reached: Progress) -> Conversation:
    return replace(
        author,
        checkpoints=author.checkpoints + (author.last_checkpoint != occasion.checkpoint),
        last_checkpoint=occasion.checkpoint,
        # An import is linked to no commit, so its tokens are still there for one.
        linked=author.linked if occasion.kind == metadata.IMPORTED else msgspec.to_builtins(reached),
        branch=occasion.branch or author.branch,
    )


def _slot(
    store: Store, stores: Stores, occasion: Occasion, whose: tuple[Conversation, Session | None], followed: bool
) -> tuple[writing.Slot, Progress]:
    author, old = whose
    redactor = Redactor(tracking.worker_of(store, author))
    outline = format_of(author.agent).outline(Path(author.transcript), author.id)
    spent, then = tracking.read_tally(author), tracking.read_tally(author, occasion.at)
    later_turns = spent.turns - then.turns if spent and then and occasion.kind != metadata.IMPORTED else 0
    spent = then if followed or later_turns else spent
    copy = copy_of(stores, author, redactor)
    before = old.ecc.since if old and old.ecc else _linked(author)
    reached = progress_of(outline.turns - later_turns, copy.events, spent)
    # A second commit in one turn has the same prompt behind it.
    prompts = redactor.prompts(outline.prompts[: -later_turns or None][-max(1, reached.turns - before.turns) :])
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
        ecc=Ours(cost if spent else None, before, reached),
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
