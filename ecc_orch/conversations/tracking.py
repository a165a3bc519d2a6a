"""Keeping the record of one conversation in step with its transcript and its agent."""

import os
import time
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
from msgspec.structs import replace

from ecc_orch.conversations.formats import format_of
from ecc_orch.conversations.place import Place, place_of
from ecc_orch.conversations.whereabouts import Found, locate
from ecc_orch.rules.conversations import condition_after
from ecc_orch.transcripts.read_ahead import BYTES_WORTH_A_PROCESS, side_by_side
from ecc_orch.usage.tally import Tally, tally
from ecc_state import conversations, sessions
from ecc_state.conversations import Conversation
from ecc_state.errors import EccError
from ecc_state.home import start_looking
from ecc_state.store import Store
from ecc_state.text import shorten

if TYPE_CHECKING:
    from ecc_state.records import Worker

_PROMPT_LENGTH = 500


def untracked(found: Found) -> Conversation:
    fresh = Conversation(id=found.id, agent=found.agent, transcript=found.transcript, folder=found.folder)
    return placed(fresh, place) if found.folder and (place := place_of(found.folder)) else fresh


def placed(conversation: Conversation, place: Place) -> Conversation:
    name = os.path.basename(place.admin) if place.admin != place.git_dir else None
    return replace(conversation, git_dir=place.git_dir, worktree=place.worktree, worktree_id=name)


def track(store: Store, conversation: Conversation) -> Conversation:
    """Look at it afresh and record the result. If its transcript is gone, it keeps its last figures."""
    try:
        seen = observed(store, conversation)
    except (OSError, EccError):
        seen = _in_condition(store, conversation, conversation) if conversation.live else conversation
    return _record(store, conversation, seen)


def track_by_path(store: Store, agent: str, id: str, readable: str, worktree: str, transcript: str) -> Conversation:
    """`readable` is the transcript, or another way to it. Raises OSError."""
    known = conversations.find(store, id)
    if known is None:
        found = locate(id, os.environ, agent)
        known = Conversation(id=id, agent=agent, transcript=transcript, folder=found.folder if found else worktree)
        known = placed(known, place) if (place := place_of(worktree)) else known
    seen = observed(store, replace(known, transcript=readable))
    return replace(_record(store, known, replace(seen, transcript=transcript)), transcript=readable)


def _record(store: Store, before: Conversation, seen: Conversation) -> Conversation:
    """Only what was seen is written, so that a command that has meanwhile changed the record is not undone."""
    with store.transaction():
        stored = conversations.find(store, seen.id)
        latest = stored or before
        news = {name: value for name, value in msgspec.structs.asdict(seen).items() if value != getattr(before, name)}
        if latest.condition != before.condition:
            news = {name: value for name, value in news.items() if name not in ("condition", "ended_at")}
        after = replace(latest, **news)
        if after != stored:
            conversations.save(store, after)
    if stored is None and not after.worker:
        start_looking()
    return after


def observed(store: Store, conversation: Conversation) -> Conversation:
    """Raises OSError if the transcript is gone."""
    looked_at = time.time() - 1  # files' times lag behind the clock
    path = Path(conversation.transcript)
    read_outline = partial(format_of(conversation.agent).outline, path, conversation.id)
    if not conversation.stamp and path.suffix == ".jsonl" and path.stat().st_size > BYTES_WORTH_A_PROCESS:
        side_by_side(partial(read_tally, conversation), read_outline)
    outline = read_outline()
    stamp = (outline.events, round((outline.last_active_at or 0) * 1000))
    if stamp == conversation.stamp and not conversation.live:
        return conversation
    spent = read_tally(conversation)
    written = outline.last_active_at or os.path.getmtime(conversation.transcript)
    inside = f"{conversation.worktree}/"
    seen = replace(
        conversation,
        stamp=stamp,
        looked_at=conversation.looked_at if stamp == conversation.stamp else looked_at,
        started_at=outline.started_at or conversation.started_at or written,
        last_active=written,
        mid_turn=outline.mid_turn,
        turns=outline.turns,
        files=tuple(sorted({file.removeprefix(inside) for file in outline.files})),
        spent=msgspec.to_builtins(replace(spent, skills=[])) if spent else conversation.spent,
        worker=conversation.worker or _owner(store, conversation),
    )
    return _in_condition(store, conversation, seen)


def _in_condition(store: Store, before: Conversation, seen: Conversation) -> Conversation:
    worker = worker_of(store, seen)
    if worker and worker.standing and (worker.active or worker.pid):
        presence = "running" if worker.conversation_id in (None, seen.id) else "gone"
    else:
        presence = format_of(seen.agent).presence(seen.id, seen.folder, seen.last_active, os.environ)
    condition = condition_after(
        before.condition,
        changed=seen.stamp != before.stamp,
        worked=seen.turns > before.turns or _calls(seen) > _calls(before),
        running=presence == "running",
        cut_short=not worker and (presence == "killed" or seen.mid_turn),  # a worker's own state tells of a crash
    )
    after = replace(seen, condition=condition)
    ended_at = before.ended_at if condition == before.condition != "ended" else seen.last_active
    return replace(after, ended_at=None if after.live else ended_at or time.time())


def _calls(conversation: Conversation) -> int:
    return int((conversation.spent or {}).get("calls", 0))


def read_tally(conversation: Conversation, until: float | None = None) -> Tally | None:
    """None if its usage is in a layout that is not known."""
    with suppress(EccError):
        return tally(conversation.agent, Path(conversation.transcript), conversation.id, until)
    return None


def last_tally(conversation: Conversation) -> Tally | None:
    return msgspec.convert(conversation.spent, Tally | None)


def _owner(store: Store, conversation: Conversation) -> str | None:
    if conversation.stamp or not sessions.has_workers(store):
        return None
    from ecc_state import workers

    for worker in workers.every(store):
        at_work_there = worker.active and (worker.worktree, worker.spec.adapter) == (
            conversation.folder,
            conversation.agent,
        )
        if at_work_there or conversation.id in (worker.conversation_id, *worker.usage):
            return worker.uid
    return None


def worker_of(store: Store, conversation: Conversation) -> "Worker | None":
    if not conversation.worker:
        return None
    from ecc_state import workers

    return workers.find(store, conversation.worker)


def with_last_prompt(store: Store, conversation: Conversation, *, record: bool) -> Conversation:
    """Apart from the rest, since redacting it takes longer than all of that."""
    if conversation.last_prompt_turn == conversation.turns:
        return conversation
    from ecc_orch.conversations.privacy import Redactor

    try:
        outline = format_of(conversation.agent).outline(Path(conversation.transcript), conversation.id)
    except (OSError, EccError):
        return conversation
    prompt = shorten("".join(Redactor(worker_of(store, conversation)).prompts(outline.prompts[-1:])), _PROMPT_LENGTH)
    after = replace(conversation, last_prompt=prompt, last_prompt_turn=outline.turns)
    return _record(store, conversation, after) if record else after
