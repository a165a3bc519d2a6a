"""Writing what commits have named, so that what is shown next is whole."""

import glob
import os

from ecc_orch.checkpoints import queue
from ecc_orch.conversations.place import Place
from ecc_state.errors import EccError
from ecc_state.files import locked
from ecc_state.store import Store


def write_waiting(store: Store, place: Place) -> list[EccError]:
    """Returns what went wrong."""
    problems: list[EccError] = []
    if place.enabled_since() is not None:
        from ecc_orch.checkpoints.hookless import queue_unlinked
        from ecc_orch.checkpoints.installed import hooks_run

        with locked(place.git_dir):
            _rescue_proposals(place.git_dir)
            queue_unlinked(place)
        if not (hooks_run(place) or "GEMINI_CLI" in os.environ):  # it switches them off for its commands
            problems.append(EccError("git no longer runs ecc's hooks here, so no commit is linked", "run `ecc enable`"))
    if queue.waiting(place.git_dir):
        from ecc_orch.checkpoints.scribe import drain, is_held

        for job_file in queue.waiting(place.git_dir):
            is_held(job_file, wait=True)
        with locked(place.git_dir):
            problems += drain(store, place.git_dir, thorough=True)
    return problems


def _rescue_proposals(git_dir: str) -> None:
    for admin in (git_dir, *glob.glob(f"{glob.escape(git_dir)}/worktrees/*")):
        queue.rescue_proposal(Place(admin, admin))
