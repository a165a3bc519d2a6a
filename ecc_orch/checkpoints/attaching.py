"""Linking a conversation to the last commit, at the user's wish."""

import os
import time

from msgspec import Struct

from ecc_orch.checkpoints import links, metadata
from ecc_orch.checkpoints.capture import Occasion, capture
from ecc_orch.checkpoints.history import checkout_of
from ecc_orch.checkpoints.stores import Stores
from ecc_orch.conversations import lifecycle
from ecc_orch.conversations.place import Place
from ecc_orch.system.git import UNFINISHED, Git
from ecc_state import conversations
from ecc_state.conversations import Conversation
from ecc_state.errors import EccError
from ecc_state.files import locked
from ecc_state.store import Store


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
    if not checkpoint and any(os.path.exists(f"{place.admin}/{name}") for name in UNFINISHED):
        raise EccError("cannot amend the last commit: a merge or rebase is unfinished", "finish or abort it first")
    pushed_to = git.run("for-each-ref", "--format=%(refname:strip=2)", f"--contains={commit}", "refs/remotes").split()
    return Head(commit, git.run("log", "-1", "--no-show-signature", "--format=%s", commit), checkpoint, pushed_to)


def attach(store: Store, place: Place, head: Head, conversation: Conversation, skills: list[str] | None) -> str:
    """`skills` marks it as a review. Returns the checkpoint. That is written first, so no commit ever names nothing."""
    git = checkout_of(place)
    occasion = Occasion(
        checkpoint=head.checkpoint or links.id_for(conversation.id, head.commit),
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
    amended = git.with_settings("core.commentChar=\x01").raw("interpret-trailers", *rules, stdin=message)
    options = ("--amend", "--only", "--allow-empty", "--cleanup=verbatim", "--quiet", "--file=-")
    _without_hooks(git).with_settings("i18n.commitEncoding=UTF-8").raw("commit", *options, stdin=amended)


def _without_hooks(git: Git) -> Git:
    """Newer git also runs those that its config defines, wherever `hooksPath` points."""
    events = (git.answer("config", "--name-only", "--get-regexp", r"^hook\..*\.event$") or "").splitlines()
    turned_off = (f"{key.removesuffix('.event')}.enabled=false" for key in events)
    return git.with_settings("core.hooksPath=/dev/null", *turned_off)
