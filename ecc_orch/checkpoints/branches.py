"""Getting a branch and its checkpoint, and switching to it. No commit or edit is ever discarded."""

from msgspec import Struct

from ecc_orch.checkpoints import links, remotes
from ecc_orch.checkpoints.history import checkout_of, own_commits
from ecc_orch.checkpoints.metadata import REVIEW
from ecc_orch.checkpoints.stores import Checkpoint, Stores
from ecc_orch.conversations.formats import TITLES
from ecc_orch.conversations.place import Place, place_of
from ecc_orch.conversations.whereabouts import is_id
from ecc_orch.system.git import Git, GitError
from ecc_state.errors import EccError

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


def find_resumable(place: Place, branch: str, remote: str | None, conversation_id: str | None) -> Resumable:
    """It fetches what is missing, and changes nothing else."""
    git, stores = checkout_of(place), Stores(place.git_dir)
    if git.attempt("check-ref-format", f"refs/heads/{branch}")[0] or branch.startswith("-"):
        raise EccError(f'"{branch}" cannot be the name of a branch')
    upstream = git.answer("config", f"branch.{branch}.remote")
    every = sorted(git.run("remote").split(), key=lambda name: (name != upstream, name != "origin"))
    if remote and remote not in every:
        raise EccError(f'there is no remote "{remote}"', "add it with `git remote add`")
    on_remote, _, rest = branch.partition("/")
    if on_remote in every and rest and not git.commit_of(f"refs/heads/{branch}"):
        branch, remote = rest, remote or on_remote
    candidates = sorted(every, key=lambda name: name != remote)
    local, tracks = git.commit_of(f"refs/heads/{branch}"), None
    commits = own_commits(git, branch, local) if local else {}
    known = (ref for name in candidates if git.commit_of(ref := f"refs/remotes/{name}/{branch}"))
    fetched = next(known, None) if any(commits.values()) else _fetch_branch(git, candidates, branch, must=not local)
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
    for newer, ids in (pair for pair in enumerate(commits.values()) if pair[1]):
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
