"""Conversations as `ecc session` shows them, with Entire's keys. What is not known is left out."""

from collections.abc import Iterator
from pathlib import Path

import msgspec

from ecc_orch.conversations import tracking
from ecc_orch.conversations.formats import TITLES
from ecc_orch.conversations.raw import raw_transcript
from ecc_orch.usage.report import token_report
from ecc_orch.usage.tally import Tally, tally
from ecc_state.clock import iso
from ecc_state.conversations import Conversation
from ecc_state.errors import EccError
from ecc_state.store import Row, Store


def _heading(conversation: Conversation) -> Row:
    model = (conversation.spent or {}).get("model")
    known = {"session_id": conversation.id, "agent": TITLES[conversation.agent], **({"model": model} if model else {})}
    return known | {"status": conversation.status, "condition": conversation.condition}


def describe(store: Store, conversation: Conversation, *, tracked: bool = True) -> Row:
    conversation = tracking.with_last_prompt(store, conversation, record=tracked)
    report, worker = token_report(tracking.last_tally(conversation), 0), tracking.worker_of(store, conversation)
    tokens = report.get("tokens") or {}
    optional = {
        "worker": worker and worker.id,
        "worktree_id": conversation.worktree_id,
        "worktree_path": conversation.worktree,
        "branch": conversation.branch,
        "ended_at": conversation.ended_at and iso(conversation.ended_at),
        "last_active": iso(conversation.last_active),
        "last_checkpoint_id": conversation.last_checkpoint,
        "tokens": {key: tokens[key] for key in ("total", "input", "cache_read", "cache_write", "output") if tokens},
        "cost": tokens and report["cost"],
        "last_prompt": conversation.last_prompt,
        "files_touched": list(conversation.files),
        "transcript_path": conversation.transcript,
    }
    return {
        **_heading(conversation),
        "tracked": tracked,
        "started_at": iso(conversation.started_at),
        "turns": conversation.turns,
        "checkpoints": conversation.checkpoints,
        **{key: value for key, value in optional.items() if value},
        "cost_usd": report.get("cost_usd"),
    }


def tokens_of(conversation: Conversation) -> Row:
    try:
        spent: Tally | None = tally(conversation.agent, Path(conversation.transcript), conversation.id)
    except OSError:
        spent = tracking.last_tally(conversation)
    return _heading(conversation) | {"source": "session_state"} | token_report(spent, conversation.checkpoints)


def transcript_of(conversation: Conversation) -> Iterator[bytes]:
    """The agent's own, less a half-written last line. Once that is gone, the redacted one in its last checkpoint."""
    try:
        pieces = raw_transcript(conversation.agent, conversation.transcript, conversation.id)
        yield from (piece for piece in pieces if piece.endswith(b"\n") or _is_whole(piece))
    except FileNotFoundError:
        yield from _from_checkpoint(conversation)


def _is_whole(line: bytes) -> bool:
    try:
        msgspec.json.decode(line, type=msgspec.Raw)
    except msgspec.DecodeError:
        return False
    return True


def _from_checkpoint(conversation: Conversation) -> Iterator[bytes]:
    from ecc_orch.checkpoints.stores import Stores

    if conversation.git_dir and conversation.last_checkpoint:
        stores = Stores(conversation.git_dir)
        for checkpoint in stores.read([conversation.last_checkpoint]):
            for slot, session in checkpoint.sessions.items():
                if session.session_id == conversation.id:
                    return stores.transcript(checkpoint, slot)
    raise EccError(f"the transcript {conversation.transcript} is gone, and no checkpoint holds it")
