"""Checkpoints that commits name and that are not written yet, one file each. Git's hooks load this, so it is light."""

import fcntl
import os
import sys
import time
from contextlib import suppress

from ecc_orch.conversations.place import Place, read_json, write_json
from ecc_orch.system.quick_git import output as git

_SURELY_OVER_SECONDS = 600

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

    from ecc_orch.conversations.whereabouts import Found
    from ecc_state.conversations import Conversation

    Job = dict[str, Any]  # `scribe.Job` has its keys


def job(checkpoint: str, authors: "Sequence[Found | Conversation]", files: list[str], at: float) -> "Job":
    listed = [{"agent": one.agent, "id": one.id, "transcript": one.transcript} for one in authors]
    return {"checkpoint": checkpoint, "conversations": listed, "files": files, "at": at}


def proposal_file(place: Place) -> str:
    """What the hook before a commit leaves for the hook after it."""
    return f"{place.own}/proposal.json"


def rescue_proposal(place: Place) -> None:
    """Queue the job of a commit that was made, and whose last hook was killed. Queueing one twice does no harm."""
    proposal = read_json(proposal_file(place))
    if job := proposal.get("job"):
        messages = git(f"--git-dir={place.admin}", "log", "-5", "--walk-reflogs", "--format=%B", "HEAD", "--")
        if job["checkpoint"] in messages:
            add(place, job | {"worktree": proposal["worktree"]})
            if time.time() - job["at"] > _SURELY_OVER_SECONDS:
                os.unlink(proposal_file(place))


def add(place: Place, job: "Job") -> str:
    name = f"queue/{job['at']:017.6f}-{job['checkpoint']}.json"
    job = {"worktree": place.worktree} | job
    try:
        write_json(path := f"{place.shared}/{name}", job)  # which outlasts the worktree
    except OSError:
        write_json(path := f"{place.own}/{name}", job)  # all that a sandbox lets its agent write to
    return path


def waiting(git_dir: str) -> list[str]:
    """Oldest first."""
    admins = [git_dir, *(f"{git_dir}/worktrees/{name}" for name in _names(f"{git_dir}/worktrees"))]
    paths = (f"{admin}/ecc/queue/{name}" for admin in admins for name in _names(f"{admin}/ecc/queue"))
    return sorted((path for path in paths if path.endswith(".json")), key=os.path.basename)


def start_scribe(place: Place, job_file: str) -> None:
    """It is handed the transcripts open, in case they are deleted, and the job's lock, to say that it has them."""
    handles = [os.open(job_file, os.O_RDONLY)]
    try:
        fcntl.flock(handles[0], fcntl.LOCK_SH)
        spares = []
        for conversation in read_json(job_file).get("conversations", ()):
            with suppress(OSError):
                if conversation["agent"] != "opencode":
                    handles.append(os.open(conversation["transcript"], os.O_RDONLY))
                    spares.append(f"{conversation['id']}={handles[-1]}")
        for handle in handles:
            os.set_inheritable(handle, True)
        _start_apart([*scribe_command(place.git_dir), f"--job={job_file}", f"--lock={handles[0]}", *spares])
    finally:
        for handle in handles:
            os.close(handle)


def _start_apart(argv: list[str]) -> None:
    """Returns once it has a session of its own. `posix_spawn` cannot give it one in conda's Pythons."""
    started, starting = os.pipe()  # both close at the exec
    if not os.fork():
        try:
            os.setsid()
            nothing = os.open(os.devnull, os.O_RDWR)
            for number in (0, 1, 2):
                os.dup2(nothing, number)
            os.execv(argv[0], argv)
        finally:
            os._exit(127)
    os.close(starting)
    os.read(started, 1)
    os.close(started)


def scribe_command(git_dir: str) -> list[str]:
    return [sys.executable, "-P", "-m", "ecc_orch.checkpoints", git_dir]


def _names(folder: str) -> list[str]:
    with suppress(FileNotFoundError, NotADirectoryError):
        return os.listdir(folder)
    return []
