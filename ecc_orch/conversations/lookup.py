"""Finding the conversation that the user means."""

import os

from msgspec.structs import replace

from ecc_orch.conversations import tracking
from ecc_orch.conversations.place import Place, place_of
from ecc_orch.conversations.whereabouts import locate
from ecc_state import conversations, sessions
from ecc_state.conversations import Conversation
from ecc_state.errors import EccError
from ecc_state.store import Store
from ecc_state.text import listed

_SHORTEST_PREFIX = 4


def require_place(folder: str = ".") -> Place:
    if place := os.path.isdir(folder) and place_of(folder):
        return place
    raise EccError(f"{os.path.abspath(folder)} is not in a git repository", "go to a checkout, or name one")


def named(store: Store, name: str, agent: str = "claude") -> Conversation:
    """By its id, the start of a tracked one's id, or its worker's name. One that is not tracked is not recorded."""
    known = conversations.find(store, name)
    if known and os.path.exists(known.transcript):
        return tracking.track(store, known)
    if found := locate(name, os.environ, agent):
        if known:
            return tracking.track(store, replace(known, transcript=found.transcript))
        fresh, place = tracking.untracked(found), place_of(found.folder) if found.folder else None
        return (
            tracking.track(store, fresh) if place and place.tracks(found.written) else tracking.observed(store, fresh)
        )
    return tracking.track(store, known or _of_worker(store, name) or _by_prefix(store, name))


def _of_worker(store: Store, name: str) -> Conversation | None:
    if not sessions.has_workers(store):
        return None
    from ecc_orch.conversations.of_workers import conversations_of_worker
    from ecc_state import workers

    for worker in reversed(workers.every(store)):
        wanted = worker.conversation_id if name in (worker.id, worker.name) else name
        if wanted in (worker.conversation_id, *worker.usage):
            for conversation in (one for one in conversations_of_worker(worker) if one.id == wanted):
                return conversations.find(store, conversation.id) or conversation
    return None


def _by_prefix(store: Store, name: str) -> Conversation:
    found = conversations.beginning_with(store, name) if len(name) >= _SHORTEST_PREFIX else []
    if len(found) > 1:
        raise EccError(f'"{name}" could mean {len(found)} sessions', f"name one: {listed([one.id for one in found])}")
    if not found:
        raise EccError(f'no session "{name}" is tracked, and no agent has a transcript of it', "see `ecc session list`")
    return found[0]


def in_worktree(store: Store, place: Place) -> list[Conversation]:
    """The most recently active first."""
    from ecc_orch.conversations.catching_up import conversations_of

    here = [one for one in conversations_of(store, place) if one.worktree == place.worktree]
    return sorted(here, key=lambda one: max(one.last_active, one.resumed_at), reverse=True)


def current(store: Store, place: Place) -> Conversation:
    for conversation in in_worktree(store, place):
        if conversation.condition != "imported":
            return conversation
    enabled = place.enabled_since() is not None
    hint = "start an agent here, or see `ecc session list`" if enabled else "`ecc enable` starts tracking"
    raise EccError(f"no session is tracked in {place.worktree}", hint)
