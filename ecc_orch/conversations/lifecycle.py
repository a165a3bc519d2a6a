"""What the user does to a conversation's tracking. None of it touches the agent."""

import time

from msgspec.structs import replace

from ecc_orch.conversations import lookup, tracking
from ecc_orch.conversations.place import Place, place_of
from ecc_state import conversations
from ecc_state.conversations import Conversation
from ecc_state.errors import EccError
from ecc_state.statuses import Condition
from ecc_state.store import Store
from ecc_state.text import listed

_RECENT_SECONDS = 12 * 3600


def put_in(store: Store, conversation: Conversation, condition: Condition, place: Place | None = None) -> Conversation:
    """With a place, it moves there."""
    with store.transaction():
        after = replace(conversations.find(store, conversation.id) or conversation, condition=condition)
        after = replace(after, ended_at=None if after.live else after.ended_at or time.time())
        after = tracking.placed(after, place) if place else after
        conversations.save(store, after)
    return after


def set_at_rest(conversation: Conversation, place: Place | None) -> None:
    """Tell the hooks that nothing it has done so far is waiting for a commit."""
    if place and place.enabled_since() is not None:
        place.mark(conversation.id, rested=time.time())


def stop(store: Store, conversation: Conversation) -> Conversation:
    set_at_rest(conversation, place_of(conversation.worktree) if conversation.worktree else None)
    return put_in(store, conversation, "stopped")


def only_one(found: list[Conversation], where: str) -> Conversation:
    if not found:
        raise EccError(f"no session is active in {where}", "name one from `ecc session list --all`")
    if len(found) > 1:
        raise EccError(f"{len(found)} sessions are active in {where}", f"name one: {listed([one.id for one in found])}")
    return found[0]


def to_adopt(store: Store, name: str | None, source: Place, target: Place) -> Conversation:
    if source.admin == target.admin:
        raise EccError(
            f"--from names this worktree, {target.worktree}", "run it in the worktree that the agent moved to"
        )
    if target.enabled_since() is None:
        raise EccError(f"cannot adopt into {target.worktree}: ecc is not enabled there", "run `ecc enable` first")
    there = lookup.in_worktree(store, source)
    if name is None:
        recent = [one for one in there if time.time() - one.last_active < _RECENT_SECONDS]
        return only_one([one for one in recent if one.live] or recent, source.worktree)
    conversation = lookup.named(store, name)
    if conversation.worktree not in (source.worktree, target.worktree):
        where = conversation.worktree or conversation.folder
        raise EccError(f"the session {conversation.id} is in {where}, not in {source.worktree}", "correct --from")
    return conversation


def adopt(store: Store, conversation: Conversation, source: Place, target: Place) -> Conversation:
    target.adopt(conversation.id, conversation.agent)
    if source.enabled_since() is not None:
        source.mark(conversation.id, left=True)
    return put_in(store, conversation, "adopted", target)
