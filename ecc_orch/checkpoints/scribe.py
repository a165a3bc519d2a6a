"""Writing the checkpoints that commits have named. A job leaves the queue only once it is done, so a crash loses none.

A commit made in the middle of a turn is written at once, and again when that turn has ended.
"""

import fcntl
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from ecc_orch.checkpoints import queue
from ecc_orch.checkpoints.capture import Occasion, capture
from ecc_orch.checkpoints.links import ID
from ecc_orch.checkpoints.stores import Stores
from ecc_orch.conversations import tracking
from ecc_orch.conversations.formats import TITLES
from ecc_orch.conversations.place import read_json, write_json
from ecc_state.conversations import Conversation
from ecc_state.errors import EccError, explain
from ecc_state.store import Store

_SILENT_SECONDS = 3600


class Author(Struct, frozen=True):
    agent: str
    id: str
    transcript: str
    written: tuple[int, ...] | None = None  # the transcript's stamp when it was last written into this checkpoint


class Job(Occasion, frozen=True, kw_only=True):
    conversations: list[Author]


def drain(
    store: Store, git_dir: str, spares: Mapping[str, str] = {}, *, only: set[str] | None = None, thorough: bool = False
) -> list[EccError]:
    """Call with the repository locked. Returns what went wrong; those jobs stay for the next time.

    `spares` are other paths to transcripts, by conversation. `thorough` brings unfinished turns up to date too.
    `only` leaves alone the jobs in which none of those conversations has a part.
    """
    stores, problems = Stores(git_dir), []
    jobs = {path: job for path in queue.waiting(git_dir) if (job := _load(path))}
    for number, (path, job) in enumerate(jobs.items()):
        if only is not None and only.isdisjoint(author.id for author in job.conversations):
            continue
        followed = {author.id for later in list(jobs.values())[number + 1 :] for author in later.conversations}
        try:
            _work_on(store, stores, (path, job), followed, spares, thorough)
        except (EccError, OSError) as error:
            problems.append(explain(error).about(f"checkpoint {job.checkpoint} is not written"))
    return problems


def _load(path: str) -> Job | None:
    with suppress(msgspec.ValidationError):
        job = msgspec.convert(read_json(path), Job)
        if re.fullmatch(ID, job.checkpoint) and all(author.agent in TITLES for author in job.conversations):
            return job
    Path(path).unlink(missing_ok=True)
    return None


def _work_on(
    store: Store, stores: Stores, queued: tuple[str, Job], followed: set[str], spares: Mapping[str, str], thorough: bool
) -> None:
    path, job = queued
    due, still_open, lost = [], [], []
    for author in job.conversations:
        now = _present_state(store, job, author, spares)
        if now is None:
            lost += [] if author.written else [author]
        elif not (author.written and now.last_checkpoint != job.checkpoint):
            going_on = _is_going_on(now) and author.id not in followed
            if not author.written or (now.stamp != author.written and (thorough or not going_on)):
                due.append(now)
                author = replace(author, written=now.stamp)
            still_open += [author] if going_on else []
    if lost and is_held(path):
        return  # by a scribe that has those transcripts open
    if due:
        capture(store, stores, job, due, followed)
    if not still_open:
        Path(path).unlink(missing_ok=True)
    elif still_open != job.conversations:
        write_json(path, msgspec.to_builtins(replace(job, conversations=still_open)))
    if lost:
        raise EccError(f"the transcript {lost[0].transcript} was deleted before it could be read")


def _present_state(store: Store, job: Job, author: Author, spares: Mapping[str, str]) -> Conversation | None:
    for transcript in filter(None, (author.transcript, spares.get(author.id))):
        with suppress(FileNotFoundError):
            return tracking.track_by_path(store, author.agent, author.id, transcript, job.worktree, author.transcript)
    return None


def _is_going_on(conversation: Conversation) -> bool:
    silent = time.time() - conversation.last_active > _SILENT_SECONDS
    return conversation.status == "active" and conversation.condition != "stale" and not silent


def is_held(job_file: str, *, wait: bool = False) -> bool:
    with suppress(FileNotFoundError), open(job_file, "rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        except BlockingIOError:
            return True
    return False
