"""Bringing the store up to date before it is shown. Nothing watches the agents that were started by hand."""

import os
import time
from functools import cache

from ecc_orch.conversations.place import Place, place_of
from ecc_orch.conversations.whereabouts import written_since
from ecc_state import conversations, sessions
from ecc_state.conversations import Conversation
from ecc_state.home import looked_file
from ecc_state.store import Store

_MARGIN_SECONDS = 2


def everywhere(store: Store) -> None:
    """For `status` and `sessions`: only what has been written since the last such look, and what is live."""
    began = time.time()
    since = looked_file().stat().st_mtime - _MARGIN_SECONDS if looked_file().exists() else began
    _track(store, {one.id: one for one in conversations.live(store)} | _written(store, since, None))
    if looked_file().exists():
        os.utime(looked_file(), (began, began))


def conversations_of(store: Store, place: Place | None) -> list[Conversation]:
    """Of one repository or of all, newest first."""
    git_dir = place.git_dir if place else None
    if place is None:
        everywhere(store)
    since = place.enabled_since() if place else None
    known = {one.id: one for one in conversations.listed(store, git_dir)}
    changed = {id: one for id, one in known.items() if one.live or _may_have_changed(one)}
    _track(store, _of_workers(store, git_dir, known) | changed | (_written(store, since, git_dir) if since else {}))
    return [one for one in conversations.listed(store, git_dir) if one.turns or one.spent or one.checkpoints]


def _may_have_changed(conversation: Conversation) -> bool:
    try:
        return conversation.agent == "opencode" or os.path.getmtime(conversation.transcript) > conversation.looked_at
    except OSError:
        return False


def _written(store: Store, since: float, git_dir: str | None) -> dict[str, Conversation]:
    wanted: dict[str, Conversation] = {}
    around = cache(place_of)
    for found in written_since(since, os.environ):
        place = around(found.folder) if found.folder else None
        if git_dir and not (place and place.git_dir == git_dir):
            continue
        known = conversations.find(store, found.id)
        if known and known.transcript == found.transcript:
            wanted |= {known.id: known} if found.written > known.looked_at else {}
        elif not known and place and place.tracks(found.written):
            from ecc_orch.conversations.tracking import untracked

            wanted[found.id] = untracked(found)
    return wanted


def _of_workers(store: Store, git_dir: str | None, known: dict[str, Conversation]) -> dict[str, Conversation]:
    if not sessions.has_workers(store):
        return {}
    from ecc_orch.conversations.of_workers import conversations_of_worker
    from ecc_state import workers

    relevant = (worker for worker in workers.every(store) if git_dir in (None, worker.git_dir))
    return {one.id: one for worker in relevant for one in conversations_of_worker(worker) if one.id not in known}


def _track(store: Store, wanted: dict[str, Conversation]) -> None:
    if wanted:
        from ecc_orch.conversations.tracking import track

        for conversation in wanted.values():
            track(store, conversation)
