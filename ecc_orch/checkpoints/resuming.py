"""Putting a conversation where its agent can go on with it. No local transcript is ever discarded."""

import os
import tempfile
import time
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from ecc_orch.checkpoints.branches import Resumable, switch
from ecc_orch.checkpoints.capture import progress_of
from ecc_orch.checkpoints.history import checkout_of
from ecc_orch.checkpoints.metadata import PROMPT_SEPARATOR, PROMPTS
from ecc_orch.checkpoints.stores import Stores
from ecc_orch.conversations import lifecycle, tracking
from ecc_orch.conversations.formats import format_of
from ecc_orch.conversations.place import Place, place_of
from ecc_orch.conversations.raw import raw_transcript
from ecc_orch.conversations.whereabouts import Found, locate
from ecc_orch.redaction import redact_all
from ecc_state import conversations
from ecc_state.clock import now_iso
from ecc_state.conversations import Conversation
from ecc_state.errors import EccError
from ecc_state.files import replacing
from ecc_state.home import private_dir
from ecc_state.store import Store


class Resumed(Struct, frozen=True):
    session_id: str
    folder: str
    command: list[str]
    restored: bool = False
    backup: str | None = None
    local_is_behind: bool = False


def restore(store: Store, place: Place, chosen: Resumable, *, overwrite: bool) -> Resumed:
    agent, id = chosen.agent, chosen.conversation_id
    local = found if (found := locate(id, os.environ, agent)) and found.agent == agent else None
    if local and not overwrite:
        behind = _is_behind(Stores(place.git_dir), local, chosen)
        return replace(take_up(store, place, local), local_is_behind=behind)
    with tempfile.NamedTemporaryFile(dir=private_dir()) as stored:
        stored.writelines(Stores(place.git_dir).transcript(chosen.checkpoint, chosen.slot))
        stored.flush()
        backup = _back_up(local) if local else None
        transcript = format_of(agent).restore(id, Path(stored.name), Path(place.worktree), os.environ)
    _note_resumed(store, place, Found(agent, id, str(transcript), place.worktree, 0, 0, 0), chosen)
    return Resumed(id, place.worktree, format_of(agent).resume_command(id), restored=True, backup=backup)


def resume_tracked(store: Store, place: Place, conversation: Conversation, *, overwrite: bool) -> Resumed:
    """In its own worktree if that is still there, and on its branch if it has one."""
    own = conversation.worktree and os.path.isdir(conversation.worktree) and place_of(conversation.worktree)
    place = own if own and own.git_dir == place.git_dir else place
    local = locate(conversation.id, os.environ, conversation.agent)
    checkpoint = Stores(place.git_dir).find(conversation.last_checkpoint) if conversation.last_checkpoint else None
    slots = [
        slot for slot, one in (checkpoint.sessions if checkpoint else {}).items() if one.session_id == conversation.id
    ]
    if not (local or slots):
        raise EccError(f"cannot resume {conversation.id}: its transcript is gone, and no checkpoint here holds it")
    if conversation.branch and checkout_of(place).commit_of(f"refs/heads/{conversation.branch}"):
        place = switch(place, conversation.branch, None)
    if local and not (overwrite and slots):
        return take_up(store, place, local)
    assert checkpoint
    chosen = Resumable(conversation.branch, None, checkpoint, slots[0], conversation.agent, conversation.id, 0, [])
    return restore(store, place, chosen, overwrite=True)


def take_up(store: Store, place: Place, local: Found) -> Resumed:
    """Go on with the agent's own transcript. One that began in another folder is first moved to this one."""
    began_in, backup = place_of(local.folder) if os.path.isdir(local.folder) else None, None
    if not (began_in and began_in.admin == place.admin):
        backup = _back_up(local)
        moved = format_of(local.agent).restore(local.id, Path(backup), Path(place.worktree), os.environ)
        local = Found(local.agent, local.id, str(moved), place.worktree, 0, 0, 0)
    _note_resumed(store, place, local, None)
    return Resumed(local.id, local.folder, format_of(local.agent).resume_command(local.id), backup=backup)


def _is_behind(stores: Stores, local: Found, chosen: Resumable) -> bool:
    """Somebody has gone on with it elsewhere, whether or not it has gone on here too."""
    outline, ours = (
        format_of(local.agent).outline(Path(local.transcript), local.id),
        chosen.checkpoint.sessions[chosen.slot].ecc,
    )
    reached = ours.reached.turns if ours and ours.reached else 0
    stored = next(stores.blobs([f"{chosen.checkpoint.tree}:{chosen.slot}{PROMPTS}"])) or b""
    last = stored.decode(errors="replace").rpartition(PROMPT_SEPARATOR)[2]
    in_sight = outline.turns - reached < len(outline.prompts) or not reached
    return reached > outline.turns or (in_sight and not any(one.endswith(last) for one in redact_all(outline.prompts)))


def _back_up(local: Found) -> str:
    if format_of(local.agent).presence(local.id, local.folder, local.written, os.environ) == "running":
        raise EccError(f"cannot replace the log of {local.id}: its agent is running", "leave that agent first")
    backup = private_dir("backups") / f"{local.id}-{now_iso().replace(':', '')}.jsonl"
    with replacing(backup, durable=True) as copy:
        copy.writelines(raw_transcript(local.agent, local.transcript, local.id))
    return str(backup)


def _note_resumed(store: Store, place: Place, found: Found, restored: Resumable | None) -> None:
    known = conversations.find(store, found.id) or tracking.untracked(found)
    seen = tracking.observed(
        store, replace(tracking.placed(known, place), transcript=found.transcript, folder=found.folder)
    )
    if restored:  # all that it holds is in a checkpoint already, and must not be charged to the next
        outline = format_of(found.agent).outline(Path(found.transcript), found.id)
        reached = msgspec.to_builtins(progress_of(seen.turns, outline.events, tracking.last_tally(seen)))
        seen = replace(seen, linked=reached, branch=restored.branch)
        seen = replace(seen, last_checkpoint=restored.checkpoint.id, checkpoints=seen.checkpoints or 1)
    conversations.save(store, replace(seen, resumed_at=time.time()))
    if not seen.live or seen.condition == "stale":
        lifecycle.put_in(store, seen, "resumed")
    if restored:
        lifecycle.set_at_rest(seen, place)


def stopped(every: list[Conversation]) -> list[Conversation]:
    """What the picker offers, the last active first."""
    offered = (one for one in every if one.condition not in ("active", "adopted", "imported"))
    return sorted(offered, key=lambda one: one.last_active, reverse=True)
