"""Linking the commits of Gemini CLI, which switches git's hooks off for the commands that it runs.

They are found afterwards, in the reflog, by having been made while it ran a command that says `commit`.
"""

import hashlib
import os
import re
from pathlib import Path

from ecc_orch.checkpoints import links, queue, side_links
from ecc_orch.conversations.place import Place, place_of
from ecc_orch.conversations.whereabouts import Found, written_since

_MOVES = "--max-count=1000"


def queue_unlinked(repository: Place) -> None:
    """Call with the repository locked."""
    found = written_since(repository.enabled_since() or 0, os.environ, agents=["gemini"])
    for chat in sorted(found, key=lambda chat: chat.written):
        place = place_of(chat.folder) if chat.folder else None
        if (
            place
            and place.git_dir == repository.git_dir
            and place.marks().get(chat.id, {}).get("searched") != chat.size
        ):
            _link_commits_of(chat, place)
            place.mark(chat.id, searched=chat.size)


def _link_commits_of(chat: Found, place: Place) -> None:
    from ecc_orch.agents import gemini_transcript
    from ecc_orch.checkpoints.history import checkout_of

    spans = gemini_transcript.read(Path(chat.transcript)).committing
    git = checkout_of(place)
    if not (spans and git.commit_of("HEAD")):
        return
    log = git.run("log", "--walk-reflogs", _MOVES, "--no-show-signature", "--date=unix", "--format=%H %gd %gs", "HEAD")
    branch = git.answer("symbolic-ref", "--quiet", "--short", "HEAD")
    for commit, second in reversed(re.findall(r"^(\w+) HEAD@\{(\d+)\} commit\b", log, re.MULTILINE)):
        ended = next((end for start, end in spans if int(start) <= int(second) <= end), None)
        if ended is None or int(second) < int(place.enabled_since() or 0):
            continue
        checkpoint = hashlib.sha256(f"{chat.id} {commit}".encode()).hexdigest()[:12]
        if not links.of_commits(git.run, "-1", commit)[commit]:
            files = git.records("diff-tree", "-r", "-z", "--root", "--no-commit-id", "--name-only", commit)
            author = {"agent": chat.agent, "id": chat.id, "transcript": chat.transcript}
            job = {"checkpoint": checkpoint, "conversations": [author], "files": files, "branch": branch, "at": ended}
            queue.add(place, job)
            side_links.link(git.run, commit, [checkpoint])
            place.mark(chat.id, size=chat.size)
