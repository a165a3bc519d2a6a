"""Storing past conversations as checkpoints that no commit names."""

import os
from functools import cache

from ecc_orch.checkpoints import links, metadata
from ecc_orch.checkpoints.capture import Occasion, capture
from ecc_orch.checkpoints.stores import Stores
from ecc_orch.conversations import lifecycle, tracking
from ecc_orch.conversations.place import Place, place_of
from ecc_orch.conversations.whereabouts import Found, written_since
from ecc_state import conversations
from ecc_state.files import locked
from ecc_state.store import Store


def importable(place: Place, agents: list[str], since: float) -> list[Found]:
    """The conversations that began in any worktree of this repository, oldest first."""
    found = [one for one in written_since(since, os.environ, agents=agents) if one.folder]
    around = cache(place_of)
    ours = [one for one in found if (theirs := around(one.folder)) and theirs.git_dir == place.git_dir]
    return sorted(ours, key=lambda one: one.started)


def import_one(store: Store, place: Place, found: Found, *, dry_run: bool) -> tuple[str, str | None]:
    """What became of it, and its checkpoint. Importing it again brings that one up to date."""
    known = conversations.find(store, found.id)
    seen = tracking.observed(store, known or tracking.untracked(found))
    stores, checkpoint = Stores(place.git_dir), links.id_for(found.id, metadata.IMPORTED)
    if not (seen.turns or (seen.spent or {}).get("calls")):
        return "empty", None
    if known and known.checkpoints > (known.last_checkpoint == checkpoint):
        return "linked already", known.last_checkpoint
    if (existing := stores.find(checkpoint)) and metadata.when(existing.created_at) >= round(
        seen.last_active, 3
    ) - 0.001:
        return "imported already", checkpoint
    if not dry_run:
        seen = tracking.track(store, known or tracking.untracked(found))
        occasion = Occasion(checkpoint=checkpoint, at=seen.last_active, worktree=place.worktree, kind=metadata.IMPORTED)
        with locked(place.git_dir):
            capture(store, stores, occasion, [seen])
        if not (known and seen.live):
            lifecycle.put_in(store, seen, "imported")
    return "to import" if dry_run else "imported", checkpoint
