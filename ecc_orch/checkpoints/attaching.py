"""Checkpoints that the user asks for: a conversation attached to the last commit, and past ones imported."""

import hashlib
import os
import time

from msgspec import Struct

from ecc_orch.checkpoints import links, metadata
from ecc_orch.checkpoints.capture import Occasion, capture
from ecc_orch.checkpoints.history import checkout_of
from ecc_orch.checkpoints.stores import Stores
from ecc_orch.conversations import lifecycle, tracking
from ecc_orch.conversations.place import Place, place_of
from ecc_orch.conversations.whereabouts import Found, written_since
from ecc_orch.system.git import Git
from ecc_state import conversations
from ecc_state.conversations import Conversation
from ecc_state.errors import EccError
from ecc_state.files import locked
from ecc_state.store import Store

_UNFINISHED = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply")


class Head(Struct, frozen=True):
    commit: str
    subject: str
    checkpoint: str | None
    pushed_to: list[str]


def examine_head(place: Place) -> Head:
    git = checkout_of(place)
    commit = git.commit_of("HEAD")
    if commit is None:
        raise EccError(f"cannot attach a session: {place.worktree} has no commits yet", "make a first commit")
    checkpoint = next(reversed(links.of_commits(git.run, "-1", commit)[commit]), None)
    if checkpoint and not Stores(place.git_dir).find(checkpoint):
        raise EccError(
            f"the last commit names checkpoint {checkpoint}, which is not in this clone",
            "get it first with `ecc checkpoint fetch REMOTE`",
        )
    if not checkpoint and any(os.path.exists(f"{place.admin}/{name}") for name in _UNFINISHED):
        raise EccError("cannot amend the last commit: a merge or rebase is unfinished", "finish or abort it first")
    pushed_to = git.run("for-each-ref", "--format=%(refname:strip=2)", f"--contains={commit}", "refs/remotes").split()
    return Head(commit, git.run("log", "-1", "--no-show-signature", "--format=%s", commit), checkpoint, pushed_to)


def attach(store: Store, place: Place, head: Head, conversation: Conversation, skills: list[str] | None) -> str:
    """`skills` marks it as a review. Returns the checkpoint. That is written first, so no commit ever names nothing."""
    git = checkout_of(place)
    occasion = Occasion(
        checkpoint=head.checkpoint or _id_for(conversation.id, head.commit),
        at=time.time(),
        worktree=place.worktree,
        branch=git.answer("symbolic-ref", "--quiet", "--short", "HEAD"),
        kind=None if skills is None else metadata.REVIEW,
        skills=skills or None,
    )
    with locked(place.git_dir):
        capture(store, Stores(place.git_dir), occasion, [_with_its_transcript(store, conversation)])
    if not head.checkpoint:
        _add_trailer(git, head.commit, occasion.checkpoint)
    if not conversation.live:
        lifecycle.put_in(store, conversation, "attached", place)
    lifecycle.set_at_rest(conversation, place)
    return occasion.checkpoint


def _with_its_transcript(store: Store, conversation: Conversation) -> Conversation:
    if not os.path.exists(conversation.transcript):
        raise EccError(f"cannot attach {conversation.id}: its transcript {conversation.transcript} is gone")
    return conversations.find(store, conversation.id) or conversation


def _add_trailer(git: Git, commit: str, checkpoint: str) -> None:
    """`--only` with no paths leaves what is staged out of the commit, and staged."""
    if git.commit_of("HEAD") != commit:
        raise EccError("another commit was made meanwhile, so none was amended", "try again")
    message = (
        git.raw("log", "-1", "--no-show-signature", "--encoding=UTF-8", "--format=%B", commit).rstrip(b"\n") + b"\n"
    )
    rules = ("--no-divider", "--where=end", "--if-missing=add", f"--trailer={links.TRAILER}: {checkpoint}")
    # Git would otherwise take a subject such as `#12 Fix` for a comment, and put the trailer above it.
    amended = git.raw("-c", "core.commentChar=\x01", "interpret-trailers", *rules, stdin=message)
    settings = ("-c", "core.hooksPath=/dev/null", "-c", "i18n.commitEncoding=UTF-8")
    options = ("--amend", "--only", "--allow-empty", "--cleanup=verbatim", "--quiet", "--file=-")
    git.raw(*settings, "commit", *options, stdin=amended)


def importable(place: Place, agents: list[str], since: float) -> list[Found]:
    """The conversations that began in any worktree of this repository, oldest first."""
    found = [one for one in written_since(since, os.environ, agents=agents) if one.folder]
    ours = [one for one in found if (theirs := place_of(one.folder)) and theirs.git_dir == place.git_dir]
    return sorted(ours, key=lambda one: one.started)


def import_one(store: Store, place: Place, found: Found, *, dry_run: bool) -> tuple[str, str | None]:
    """What became of it, and its checkpoint. Importing it again brings that one up to date."""
    known = conversations.find(store, found.id)
    seen = tracking.observed(store, known or tracking.untracked(found))
    stores, checkpoint = Stores(place.git_dir), _id_for(found.id, metadata.IMPORTED)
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


def _id_for(conversation_id: str, occasion: str) -> str:
    return hashlib.sha256(f"{conversation_id} {occasion}".encode()).hexdigest()[:12]
