"""Linking the commits of Gemini CLI, which switches git's hooks off for the commands that it runs.

They are found afterwards, in the reflog, by having been made while it ran a command that says `commit`.
"""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from ecc_orch.checkpoints import links, queue, side_links
from ecc_orch.conversations.place import Place, place_of
from ecc_orch.conversations.whereabouts import Found, written_since

if TYPE_CHECKING:
    from ecc_orch.system.git import Git

_MOVE = re.compile(r"^(\w+) HEAD@\{(\d+)\} ([^\0]*)\0(.*)$", re.MULTILINE)


def queue_unlinked(repository: Place) -> None:
    """Call with the repository locked."""
    found = written_since(repository.enabled_since() or 0, os.environ, agents=["gemini"])
    for chat in sorted(found, key=lambda chat: chat.written):
        place = place_of(chat.folder) if chat.folder else None
        if place and place.git_dir == repository.git_dir and place.marks(chat.id).get("searched") != chat.size:
            _link_commits_of(chat, place)
            place.mark(chat.id, searched=chat.size)


def _link_commits_of(chat: Found, place: Place) -> None:
    from ecc_orch.agents import gemini_transcript
    from ecc_orch.checkpoints.history import checkout_of

    git, spans = checkout_of(place), gemini_transcript.read(Path(chat.transcript)).committing
    if not git.commit_of("HEAD"):
        return
    shape = ("--no-show-signature", "--date=unix", "--format=%H %gd %gs%x00%at %s")
    moves = _MOVE.findall(git.run("log", "--walk-reflogs", "--max-count=1000", *shape, "HEAD", "--"))[::-1]
    began, by_identity, previous = int(max(chat.started, place.enabled_since() or 0)), dict[str, str](), None
    for commit, second, move, identity in moves:
        if int(second) >= began:
            # What was amended or rebased before it had its link hands that on now.
            source = (
                previous
                if move.startswith("commit (amend)")
                else move.startswith("rebase") and by_identity.get(identity)
            )
            if source and (lost := set(_links(git, source)) - set(_links(git, commit))):
                side_links.link(git.run, commit, lost)
            earliest, latest = _made_between(place, commit, int(second))
            ended = next((end for start, end in spans if start <= latest and earliest <= end), None)
            if ended and move.startswith("commit") and not set(_links(git, commit)) - set(_links(git, source or None)):
                _link(git, place, chat, commit, ended)
        by_identity[identity], previous = commit, commit


def _made_between(place: Place, commit: str, second: int) -> tuple[float, float]:
    """The reflog has whole seconds. Until git packs it, the commit's own file says more."""
    with suppress(OSError):
        if second - 1 < (at := os.path.getmtime(f"{place.git_dir}/objects/{commit[:2]}/{commit[2:]}")) < second + 2:
            return at, at + 0.01
    return second, second + 1


def _links(git: "Git", commit: str | None) -> list[str]:
    return links.of_commits(git.run, "-1", commit)[commit] if commit else []


def _link(git: "Git", place: Place, chat: Found, commit: str, at: float) -> None:
    checkpoint = links.id_for(chat.id, commit)
    files = git.records("diff-tree", "-r", "-z", "--root", "--no-commit-id", "--name-only", commit)
    branch = git.answer("symbolic-ref", "--quiet", "--short", "HEAD")
    queue.add(place, queue.job(checkpoint, [chat], files, at) | {"branch": branch})
    side_links.link(git.run, commit, [checkpoint])
    place.mark_linked(chat.id, files, at)
