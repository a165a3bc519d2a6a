"""Picking a conversation up again from its checkpoint. No commit, edit or local transcript is ever discarded."""

import os
import tempfile
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from ecc_orch.checkpoints import links, remotes
from ecc_orch.checkpoints.capture import Progress
from ecc_orch.checkpoints.history import checkout_of, own_commits
from ecc_orch.checkpoints.metadata import REVIEW
from ecc_orch.checkpoints.stores import Checkpoint, Stores
from ecc_orch.conversations import lifecycle, tracking
from ecc_orch.conversations.formats import TITLES, format_of
from ecc_orch.conversations.place import Place, place_of
from ecc_orch.conversations.raw import raw_transcript
from ecc_orch.conversations.whereabouts import Found, is_id, locate
from ecc_orch.system.git import Git, GitError
from ecc_state import conversations
from ecc_state.clock import now_iso
from ecc_state.conversations import Conversation
from ecc_state.errors import EccError
from ecc_state.files import replacing
from ecc_state.home import private_dir
from ecc_state.store import Store

_AGENTS = {title.lower(): agent for agent, title in TITLES.items()} | {agent: agent for agent in TITLES}


class Resumable(Struct, frozen=True):
    branch: str | None
    tracks: str | None  # the remote branch that it is to be made from, or moved forward to
    checkpoint: Checkpoint
    slot: str
    agent: str
    conversation_id: str
    newer_commits: int  # after the one that has the checkpoint
    others: list[str]  # further conversations in it


class Resumed(Struct, frozen=True):
    session_id: str
    folder: str
    command: list[str]
    restored: bool = False
    backup: str | None = None
    local_is_behind: bool = False


def find_resumable(place: Place, branch: str, remote: str | None, conversation_id: str | None) -> Resumable:
    """It fetches what is missing, and changes nothing else."""
    git, stores = checkout_of(place), Stores(place.git_dir)
    if git.attempt("check-ref-format", f"refs/heads/{branch}")[0] or branch.startswith("-"):
        raise EccError(f'"{branch}" cannot be the name of a branch')
    upstream = git.answer("config", f"branch.{branch}.remote")
    every = sorted(git.run("remote").split(), key=lambda name: (name != upstream, name != "origin"))
    if remote and remote not in every:
        raise EccError(f'there is no remote "{remote}"', "add it with `git remote add`")
    candidates = sorted(every, key=lambda name: name != remote)
    local, tracks = git.commit_of(f"refs/heads/{branch}"), None
    commits = own_commits(git, branch, local) if local else {}
    fetched = None if any(commits.values()) else _fetch_branch(git, candidates, branch, must=not local)
    if fetched and (not local or git.is_ancestor(local, fetched)):
        tracks, commits = fetched, own_commits(git, branch, fetched)
    if not (found := _newest(stores, commits, conversation_id)) or found[3]:
        problems = _fetch_checkpoints(stores, git, candidates, links.oldest_first(commits)[-100:])
        commits = own_commits(git, branch, tracks or local or "")  # side links may have come too
        found = _newest(stores, commits, conversation_id)
        if not found or found[3]:
            raise _nothing_to_resume(branch, links.oldest_first(commits), conversation_id, problems, found)
    checkpoint, slot, newer, _ = found
    session = checkpoint.sessions[slot]
    agent = _AGENTS.get((session.agent or "Claude Code").lower())
    if agent is None or not is_id(session.session_id):
        what = f'the agent "{session.agent}" is not known' if agent is None else "its session's id is not a safe name"
        raise EccError(f"cannot resume from checkpoint {checkpoint.id}: {what}", "`ecc checkpoint show` still reads it")
    others = [other.session_id for other in checkpoint.sessions.values() if other is not session]
    return Resumable(branch, tracks, checkpoint, slot, agent, session.session_id, newer, others)


def _newest(
    stores: Stores, commits: dict[str, list[str]], conversation_id: str | None
) -> tuple[Checkpoint, str, int, str | None] | None:
    """The checkpoint, the slot, how many commits are newer, and a newer checkpoint that is not in this clone."""
    absent = None
    for newer, ids in enumerate(commits.values()):
        here = stores.read(ids)
        absent = absent or next((id for id in ids if id not in {one.id for one in here}), None)
        slots = [
            (one, slot)
            for one in here
            for slot, session in one.sessions.items()
            if session.session_id.startswith(conversation_id or "")
        ]
        if slots:
            chosen = max(slots, key=lambda at: (at[0].sessions[at[1]].kind != REVIEW, at[0].sessions[at[1]].created_at))
            return *chosen, 0 if conversation_id else newer, None if conversation_id else absent
    return None


def _fetch_branch(git: Git, candidates: list[str], branch: str, *, must: bool) -> str | None:
    failures = []
    for remote in candidates:
        tracking_ref = f"refs/remotes/{remote}/{branch}"
        code, _, errors = git.attempt(
            "fetch", "--quiet", "--no-tags", "--", remote, f"+refs/heads/{branch}:{tracking_ref}"
        )
        if git.commit_of(tracking_ref):
            return tracking_ref
        failures += [f"{remote}: {errors.splitlines()[0]}"] if code and errors else []
    if must:
        raise EccError(
            "; ".join([f'there is no branch "{branch}" here or on a remote', *failures]), "see `git branch -a`"
        )
    return None


def _fetch_checkpoints(stores: Stores, git: Git, candidates: list[str], ids: list[str]) -> list[str]:
    problems = []
    for remote in candidates:
        try:
            remotes.fetch(stores, git, remote, ids or None)
        except EccError as error:
            problems.append(error.message)
        if ids and stores.find(ids[-1]):
            break
    return problems


def _nothing_to_resume(
    branch: str, ids: list[str], conversation_id: str | None, problems: list[str], found: object
) -> EccError:
    if not ids:
        return EccError(f"no commit of {branch} is linked to a session", "`ecc session attach` links one")
    if conversation_id:
        return EccError(f'no checkpoint of {branch} holds the session "{conversation_id}"', "see `ecc checkpoint list`")
    return EccError(
        "; ".join([f"checkpoint {ids[-1]} of {branch} is neither here nor on a remote, or is damaged", *problems]),
        "whoever made it can send it with `ecc checkpoint push REMOTE`"
        + ("; --session resumes an older one" if found else ""),
    )


def switch(place: Place, branch: str, tracks: str | None) -> Place:
    """Returns the worktree that has the branch. Git itself refuses to overwrite an edit."""
    git = checkout_of(place)
    holder = next((path for path, ref in git.worktrees().items() if ref == f"refs/heads/{branch}"), None)
    there = (holder and place_of(holder)) or place
    detached = git.answer("symbolic-ref", "--quiet", "HEAD") is None
    if (
        not holder
        and detached
        and not git.run("for-each-ref", "--count=1", "--contains=HEAD", "refs/heads", "refs/tags", "refs/remotes")
    ):
        raise EccError(
            f"cannot switch to {branch}: HEAD has commits that are on no branch", "`git branch NAME` keeps them"
        )
    try:
        if tracks and not git.commit_of(f"refs/heads/{branch}"):
            git.run("switch", "--quiet", "--no-overwrite-ignore", "--create", branch, tracks)
        elif not holder:
            git.run("switch", "--quiet", "--no-overwrite-ignore", "--no-guess", branch)
        if tracks:
            checkout_of(there).run("merge", "--quiet", "--ff-only", "--no-autostash", "--no-overwrite-ignore", tracks)
    except GitError as error:
        raise EccError(f"cannot switch to {branch}: {error.message}", "commit or stash your changes first") from error
    return there


def restore(store: Store, place: Place, chosen: Resumable, *, overwrite: bool) -> Resumed:
    agent, id = chosen.agent, chosen.conversation_id
    local = found if (found := locate(id, os.environ, agent)) and found.agent == agent else None
    with tempfile.NamedTemporaryFile(dir=private_dir()) as stored:
        stored.writelines(Stores(place.git_dir).transcript(chosen.checkpoint, chosen.slot))
        stored.flush()
        if local and not overwrite:
            behind = _is_behind(local, chosen, Path(stored.name))
            return replace(take_up(store, place, local), local_is_behind=behind)
        backup = _back_up(local) if local else None
        transcript = format_of(agent).restore(id, Path(stored.name), Path(place.worktree), os.environ)
    _note_resumed(store, place, Found(agent, id, str(transcript), place.worktree, 0, 0, 0), chosen)
    return Resumed(id, place.worktree, format_of(agent).resume_command(id), restored=True, backup=backup)


def resume_tracked(store: Store, place: Place, conversation: Conversation, *, overwrite: bool) -> Resumed:
    """In its own worktree if that is still there, and on its branch if it has one."""
    own = conversation.worktree and os.path.isdir(conversation.worktree) and place_of(conversation.worktree)
    place = own if own and own.git_dir == place.git_dir else place
    local = locate(conversation.id, os.environ, conversation.agent)
    checkpoint = Stores(place.git_dir).find(conversation.last_checkpoint) if conversation.last_checkpoint else None
    slots = [
        slot for slot, one in (checkpoint.sessions if checkpoint else {}).items() if one.session_id == conversation.id
    ]
    if not (local or slots):
        raise EccError(f"cannot resume {conversation.id}: its transcript is gone, and no checkpoint here holds it")
    if conversation.branch and checkout_of(place).commit_of(f"refs/heads/{conversation.branch}"):
        place = switch(place, conversation.branch, None)
    if local and not (overwrite and slots):
        return take_up(store, place, local)
    assert checkpoint
    chosen = Resumable(conversation.branch, None, checkpoint, slots[0], conversation.agent, conversation.id, 0, [])
    return restore(store, place, chosen, overwrite=True)


def take_up(store: Store, place: Place, local: Found) -> Resumed:
    """Go on with the agent's own transcript. One that began in another folder is first moved to this one."""
    began_in, backup = place_of(local.folder) if os.path.isdir(local.folder) else None, None
    if not (began_in and began_in.admin == place.admin):
        backup = _back_up(local)
        moved = format_of(local.agent).restore(local.id, Path(backup), Path(place.worktree), os.environ)
        local = Found(local.agent, local.id, str(moved), place.worktree, 0, 0, 0)
    _note_resumed(store, place, local, None)
    return Resumed(local.id, local.folder, format_of(local.agent).resume_command(local.id), backup=backup)


def _is_behind(local: Found, chosen: Resumable, stored: Path) -> bool:
    """Somebody has gone on with it elsewhere."""
    outline = format_of(local.agent).outline(Path(local.transcript), local.id)
    if local.agent == "opencode":
        return stored.read_bytes().count(b'"role":"user"') > outline.turns
    return format_of(local.agent).outline(stored, local.id).turns > outline.turns


def _back_up(local: Found) -> str:
    if format_of(local.agent).presence(local.id, local.folder, local.written, os.environ) == "running":
        raise EccError(f"cannot replace the log of {local.id}: its agent is running", "leave that agent first")
    backup = private_dir("backups") / f"{local.id}-{now_iso().replace(':', '')}.jsonl"
    with replacing(backup, durable=True) as copy:
        copy.writelines(raw_transcript(local.agent, local.transcript, local.id))
    return str(backup)


def _note_resumed(store: Store, place: Place, found: Found, restored: Resumable | None) -> None:
    known = conversations.find(store, found.id) or tracking.untracked(found)
    seen = tracking.observed(
        store, replace(tracking.placed(known, place), transcript=found.transcript, folder=found.folder)
    )
    if restored:  # all that it holds is in a checkpoint already, and must not be charged to the next
        outline = format_of(found.agent).outline(Path(found.transcript), found.id)
        reached = msgspec.to_builtins(Progress.of(seen.turns, outline.events, tracking.last_tally(seen)))
        seen = replace(seen, linked=reached, linked_before=reached, branch=restored.branch)
        seen = replace(seen, last_checkpoint=restored.checkpoint.id, checkpoints=seen.checkpoints or 1)
    conversations.save(store, seen)
    if not seen.live or seen.condition == "stale":
        lifecycle.put_in(store, seen, "resumed")
    if restored:
        lifecycle.set_at_rest(seen, place)


def stopped(every: list[Conversation]) -> list[Conversation]:
    """What the picker offers, the last active first."""
    offered = (one for one in every if one.condition not in ("active", "adopted", "imported"))
    return sorted(offered, key=lambda one: one.last_active, reverse=True)
