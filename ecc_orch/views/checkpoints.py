"""Checkpoints as `ecc checkpoint` shows them."""

import msgspec

from ecc_orch.checkpoints import history, links, metadata
from ecc_orch.checkpoints.metadata import Session, Usage
from ecc_orch.checkpoints.stores import Checkpoint, Stores
from ecc_orch.system.git import Git
from ecc_state.errors import EccError
from ecc_state.store import Row


def spending(sessions: list[Session]) -> Row:
    """`tokens` counts subagents in."""
    usage = metadata.added_up(sessions).with_subagents
    costs = [_cost(session) for session in sessions if session.token_usage and session.token_usage.total]
    cost = None if None in costs else round(sum(filter(None, costs)), 6)
    tokens = {
        "total": usage.total,
        "input": usage.input_tokens,
        "cache_read": usage.cache_read_tokens,
        "cache_write": usage.cache_creation_tokens,
        "output": usage.output_tokens,
        "api_calls": usage.api_call_count,
    }
    return {"tokens": tokens, "cost_usd": cost, "cost": "unpriced" if cost is None else f"${cost:.2f}"}


def _cost(session: Session) -> float | None:
    """Entire records no cost, so its checkpoints are priced as equal calls of their one model."""
    if session.ecc or not session.model:
        return session.ecc.cost_usd if session.ecc else None
    from ecc_orch.usage.prices import cost_usd
    from ecc_orch.usage.request import Request

    usage = (session.token_usage or Usage()).with_subagents
    calls = max(1, usage.api_call_count)
    counts = (usage.input_tokens, usage.output_tokens, usage.cache_read_tokens, usage.cache_creation_tokens)
    fresh, output, read, written = (count / calls for count in counts)
    each = cost_usd(Request(session.model, metadata.when(session.created_at), fresh, output, read, written))  # type: ignore[arg-type]
    return each and each * calls


def describe(stores: Stores, checkpoints: list[Checkpoint]) -> list[Row]:
    prompts = stores.blobs([f"{one.tree}:{slot}{metadata.PROMPTS}" for one in checkpoints for slot in one.sessions])
    return [
        {
            "checkpoint_id": one.id,
            "created_at": one.created_at,
            "branch": next((session.branch for session in one.sessions.values() if session.branch), None),
            "imported": bool(one.summary.get("imported")),
            "files_touched": sorted(
                {file for session in one.sessions.values() for file in session.files_touched or ()}
            ),
            **spending(list(one.sessions.values())),
            "sessions": [_session(session, next(prompts) or b"") for session in one.sessions.values()],
            **({"damage": one.damage} if one.damage else {}),
        }
        for one in checkpoints
    ]


def _session(session: Session, prompts: bytes) -> Row:
    recorded = {key: value for key, value in msgspec.to_builtins(session).items() if key != "ecc"}
    said = prompts.decode(errors="replace").split(metadata.PROMPT_SEPARATOR) if prompts else []
    return recorded | spending([session]) | {"prompts": said}


def behind(stores: Stores, git: Git, name: str) -> tuple[str | None, list[Checkpoint], list[str]]:
    """For a checkpoint's id, its start, or a commit: that commit, its checkpoints, and those not in this clone."""
    if links.is_id(name) and (checkpoint := stores.find(name)):
        return None, [checkpoint], []
    if commit := git.commit_of(name):
        ids = links.of_commits(git.run, "-1", commit)[commit]
        here = stores.read(ids)
        if not ids:
            raise EccError(
                f"commit {commit[:12]} is linked to no session",
                "`ecc session attach` links one" if commit == git.commit_of("HEAD") else None,
            )
        if not here:
            raise EccError(f"commit {commit[:12]} names checkpoint {ids[-1]}, which is not in this clone", _FETCH)
        return commit, here, [id for id in ids if id not in {one.id for one in here}]
    matching = [id for id in stores.newest_first() if len(name) >= 4 and id.lower().startswith(name.lower())]
    if len(matching) > 1:
        raise EccError(f'"{name}" could mean {len(matching)} checkpoints', "give more of the id")
    if not matching:
        raise EccError(f'there is no checkpoint or commit "{name}"', f"see `ecc checkpoint list`; {_FETCH}")
    return None, stores.read(matching), []


_FETCH = "if it was made in another clone, get it with `ecc checkpoint fetch REMOTE`"


def of_branch(git: Git, branch: str, base: str | None) -> tuple[dict[str, list[str]], list[str]]:
    """Its commits, and their checkpoints, newest first."""
    tip = history.require_commit(git, branch)
    name = git.answer("symbolic-ref", "--quiet", "--short", "HEAD") or branch if branch == "HEAD" else branch
    bases = [history.require_commit(git, base)] if base else history.base_of(git, name)
    commits = links.of_commits(git.run, tip, "--not", *bases)
    return commits, links.oldest_first(commits)[::-1]


def branch_cost(stores: Stores, git: Git, branch: str, base: str | None) -> Row:
    commits, ids = of_branch(git, branch, base)
    here = [one for one in stores.read(ids) if not one.damage]
    by_conversation: dict[str, list[Session]] = {}
    for session in (session for one in reversed(here) for session in one.sessions.values()):
        by_conversation.setdefault(session.session_id, []).append(session)
    return {
        "branch": branch,
        "commits": len(commits),
        "linked_commits": sum(map(bool, commits.values())),
        "checkpoints": len(here),
        "missing_checkpoints": sorted(set(ids) - {one.id for one in here}),
        **spending([session for parts in by_conversation.values() for session in parts]),
        "sessions": [
            {"session_id": id, "agent": parts[0].agent, "checkpoints": len(parts), **spending(parts)}
            for id, parts in by_conversation.items()
        ],
    }
