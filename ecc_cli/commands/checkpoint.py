"""`ecc checkpoint`."""

import re
from collections.abc import Iterator
from typing import Annotated

import msgspec
import typer

from ecc_cli.conversations import print_transcript, refuse_both, short_time, tokens_and_cost, write_waiting_checkpoints
from ecc_cli.output import JsonFlag, note, print_json, print_lines, table
from ecc_orch.checkpoints import history, remotes
from ecc_orch.checkpoints.stores import Checkpoint, Stores
from ecc_orch.conversations.lookup import require_place
from ecc_orch.system.git import Git
from ecc_orch.views import checkpoints
from ecc_state.errors import EccError
from ecc_state.store import Row, Store
from ecc_state.text import counted, listed, shorten

command = typer.Typer(
    help="""Read and share the conversations that are linked to commits.

    \b
    Examples:
      ecc checkpoint show HEAD
      ecc checkpoint blame src/cart.py:42
      ecc checkpoint cost cart
      ecc checkpoint push origin
    """
)

Remote = Annotated[str, typer.Argument(metavar="REMOTE", help="A remote's name, or a URL.")]
Base = Annotated[str | None, typer.Option(metavar="REF", help="Leave out its commits. By default, the main branch.")]
TranscriptFlag = Annotated[bool, typer.Option("--transcript", help="Print the stored transcript.")]
SessionOption = Annotated[str | None, typer.Option(metavar="ID", help="Whose transcript. By default, the last one's.")]


def _repository() -> tuple[Stores, Git]:
    place = require_place()
    with Store.open() as store:
        write_waiting_checkpoints(store, place)
    return Stores(place.git_dir), history.checkout_of(place)


@command.command("list")
def list_checkpoints(
    branch: Annotated[str | None, typer.Argument(metavar="[BRANCH]", help="Only those of its commits.")] = None,
    base: Base = None,
    limit: Annotated[int, typer.Option(min=0, help="How many of the newest to list; 0 for all.")] = 20,
    as_json: JsonFlag = False,
) -> None:
    """List checkpoints, newest first."""
    stores, git = _repository()
    ids = checkpoints.of_branch(git, branch or "HEAD", base)[1] if branch or base else stores.newest_first()
    found = checkpoints.describe(stores, stores.read(ids[: limit or None]))
    if as_json:
        print_json({"totalCount": len(ids), "checkpoints": found})
        return
    none = (
        f"No commit of {branch or 'HEAD'} leads to a checkpoint here." if branch or base else "No checkpoint is here."
    )
    print_lines(_listing(found) if found else [f"{none} See `ecc enable` and `ecc checkpoint fetch`."])
    if found and len(found) < len(ids):
        note(f"{len(found)} of {len(ids)} are shown.")


def _listing(found: list[Row]) -> list[str]:
    rows = [
        (
            one["checkpoint_id"],
            short_time(one["created_at"]),
            "(imported)" if one["imported"] else one["branch"] or "-",
            ", ".join(dict.fromkeys(session.get("agent", "?") for session in one["sessions"])),
            tokens_and_cost(one),
            shorten(one.get("damage") or " ".join(" ".join(_prompts(one)[:1]).split()), 50),
        )
        for one in found
    ]
    heading = ("CHECKPOINT", "CREATED (UTC)", "BRANCH", "AGENT", "TOKENS", "PROMPT")
    return table([heading, *rows])


def _prompts(checkpoint: Row) -> list[str]:
    return [prompt for session in checkpoint["sessions"] for prompt in session["prompts"]]


@command.command()
def show(
    name: Annotated[str, typer.Argument(metavar="[CHECKPOINT|COMMIT]")] = "HEAD",
    transcript: TranscriptFlag = False,
    session: SessionOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Show a checkpoint, or all that a commit is linked to."""
    refuse_both(transcript=transcript, json=as_json)
    _show(*_repository(), name, transcript, session, as_json)


@command.command()
def blame(
    where: Annotated[str, typer.Argument(metavar="FILE:LINE")],
    transcript: TranscriptFlag = False,
    session: SessionOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Show the conversation behind a line: that of the commit which last changed it."""
    refuse_both(transcript=transcript, json=as_json)
    if not (given := re.fullmatch(r"(.+):([1-9][0-9]{0,8})", where, re.DOTALL)):
        raise EccError(f'"{where}" does not name a line', "write it as FILE:LINE, such as app.py:12")
    stores, git = _repository()
    _show(stores, git, history.blamed(git, given[1], int(given[2])), transcript, session, as_json)


def _show(stores: Stores, git: Git, name: str, transcript: bool, session: str | None, as_json: bool) -> None:
    commit, found, missing = checkpoints.behind(stores, git, name)
    if all(one.damage for one in found):
        raise EccError(str(found[0].damage))
    if missing:
        note(f"warning: not in this clone: {listed(missing)}; see `ecc checkpoint fetch`")
    if transcript:
        print_transcript(stores.transcript(*_slot_of(found, session)))
        return
    described = [
        one | {"commits": history.commits_naming(git, one["checkpoint_id"], only=commit)}
        for one in checkpoints.describe(stores, found)
    ]
    if as_json:
        total = checkpoints.spending([part for one in found for part in one.sessions.values()])
        print_json({"commit": commit, **total, "checkpoints": described, "missing_checkpoints": missing})
    else:
        print_lines([line for one in described for line in ("", *_lines(one))][1:])


def _slot_of(found: list[Checkpoint], wanted: str | None) -> tuple[Checkpoint, str]:
    slots = {session.session_id: (one, slot) for one in found for slot, session in one.sessions.items()}
    matching = [id for id in slots if id.startswith(wanted or "")]
    if not matching:
        raise EccError(f'it holds no session "{wanted or ""}"', f"it holds {listed(list(slots)) or 'none'}")
    if len(matching) > 1:
        note(f"This is {matching[-1]}; --session chooses one of {listed(matching[:-1])}.")
    return slots[matching[-1]]


def _lines(checkpoint: Row) -> Iterator[str]:
    yield f"Checkpoint: {checkpoint['checkpoint_id']}{' (imported)' * checkpoint['imported']}"
    yield from (f"Commit: {commit['commit'][:12]} {commit['subject']}" for commit in checkpoint["commits"])
    yield f"Created: {checkpoint['created_at'] or checkpoint.get('damage')}"
    yield from [f"Branch: {checkpoint['branch']}"] if checkpoint["branch"] else ()
    yield f"Files: {listed(checkpoint['files_touched']) or '-'}"
    for session in checkpoint["sessions"]:
        review = (
            f"review {', '.join(session.get('review_skills', ()))}" if session.get("kind") == "agent_review" else ""
        )
        kind = ", ".join(filter(None, (session.get("agent"), session.get("model"), review.strip())))
        yield f"Session: {session['session_id']} ({kind})"
        earlier = "; what it used is counted in an earlier checkpoint" * (
            session["tokens"]["total"] == 0 < session.get("checkpoint_transcript_start", 0)
        )
        yield f"  Tokens: {tokens_and_cost(session)}{earlier}"
        yield from (f"  Prompt: {shorten(' '.join(prompt.split()), 300)}" for prompt in session["prompts"])


@command.command()
def cost(
    branch: Annotated[str, typer.Argument(metavar="[BRANCH]")] = "HEAD", base: Base = None, as_json: JsonFlag = False
) -> None:
    """Add up the tokens and cost of a branch's commits. Each checkpoint counts once."""
    total = checkpoints.branch_cost(*_repository(), branch, base)
    if total["missing_checkpoints"]:
        note(f"warning: not counted, being damaged or not in this clone: {listed(total['missing_checkpoints'])}")
    if as_json:
        print_json(total)
        return
    rows = [
        (one["session_id"], one["agent"] or "?", str(one["checkpoints"]), tokens_and_cost(one))
        for one in total["sessions"]
    ]
    print_lines(
        [
            *(table([("SESSION", "AGENT", "CHECKPOINTS", "TOKENS"), *rows]) if rows else ()),
            f"{branch}: {total['tokens']['total']:,} tokens ({total['cost']}); "
            f"{total['linked_commits']} of {counted(total['commits'], 'commit')} linked",
        ]
    )


@command.command()
def push(
    remote: Remote,
    branches: Annotated[list[str] | None, typer.Argument(metavar="[BRANCH]...", help="Only their commits'.")] = None,
    everything: Annotated[bool, typer.Option("--all", help="Also imports, and those of discarded commits.")] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only list the checkpoints that would be offered.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Send a remote the checkpoints that your commits name, and no code. Whoever can read it can read them."""
    if branches and everything:
        raise EccError("--all cannot be combined with branches")
    stores, git = _repository()
    tips = [history.require_commit(git, branch) for branch in branches] if branches else history.every_branch(git)
    pushed = remotes.push(stores, git, remote, None if everything else tips, dry_run=dry_run)
    if as_json:
        print_json({"remote": remote, "dryRun": dry_run, **msgspec.to_builtins(pushed)})
        return
    if dry_run and pushed.checkpoints:
        print_lines(_listing(checkpoints.describe(stores, stores.read(pushed.checkpoints))))
    left_out = f" {pushed.left_out} stayed here, being named by none of those commits." * bool(pushed.left_out)
    sent = f"{'Would send' if dry_run else 'Sent'} {counted(pushed.sent, 'ref')} to {remote}"
    print_lines([f"{sent}, which had {pushed.unchanged} already.{left_out}"])


@command.command()
def fetch(remote: Remote, as_json: JsonFlag = False) -> None:
    """Get a remote's checkpoints."""
    new = remotes.fetch(*_repository(), remote)
    if as_json:
        print_json({"remote": remote, "new": new})
    else:
        print_lines([f"Got {counted(new, 'new checkpoint')} from {remote}."])
