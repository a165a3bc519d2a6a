"""`ecc session current`, `list`, `info` and `tokens`."""

from collections.abc import Iterator
from typing import Annotated

import typer

from ecc_cli.conversations import print_transcript, refuse_both, short_time, tokens_and_cost, write_waiting_checkpoints
from ecc_cli.output import JsonFlag, print_json, print_lines, table
from ecc_orch.conversations import lookup
from ecc_orch.conversations.place import place_of
from ecc_orch.usage.report import brief_lines, report_lines
from ecc_orch.views import conversations as views
from ecc_state import conversations
from ecc_state.conversations import Conversation
from ecc_state.errors import EccError
from ecc_state.store import Row, Store
from ecc_state.text import listed, shorten

SESSION_HELP = "Its id, the start of a tracked one's id, or a worker's name."
TranscriptFlag = Annotated[bool, typer.Option("--transcript", help="Print the agent's transcript, not redacted.")]


def current(transcript: TranscriptFlag = False, as_json: JsonFlag = False) -> None:
    """Show the conversation that was last active in this worktree."""
    refuse_both(transcript=transcript, json=as_json)
    place = lookup.require_place()
    with Store.open() as store:
        write_waiting_checkpoints(store, place)
        _show(store, lookup.current(store, place), transcript, as_json)


def info(
    name: Annotated[str, typer.Argument(metavar="SESSION_ID", help=SESSION_HELP)],
    transcript: TranscriptFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Show one conversation. It need not be tracked."""
    refuse_both(transcript=transcript, json=as_json)
    with Store.open() as store:
        write_waiting_checkpoints(store, place_of("."))
        _show(store, lookup.named(store, name), transcript, as_json)


def _show(store: Store, conversation: Conversation, transcript: bool, as_json: bool) -> None:
    if transcript:
        print_transcript(views.transcript_of(conversation))
        return
    described = views.describe(store, conversation, tracked=bool(conversations.find(store, conversation.id)))
    if as_json:
        print_json(described)
    else:
        print_lines(_details(described))


def state_of(described: Row) -> str:
    status, condition = described["status"], described["condition"]
    return str(status if condition in ("active", "ended") else f"{status} ({condition})")


def _heading(described: Row) -> Iterator[str]:
    yield f"Session: {described['session_id']}{' (not tracked)' * (described.get('tracked') is False)}"
    yield f"Agent: {described['agent']}"
    yield from [f"Model: {described['model']}"] if "model" in described else ()
    yield f"Status: {state_of(described)}"


def _details(described: Row) -> Iterator[str]:
    yield from _heading(described)
    plain = {"Worker": "worker", "Worktree": "worktree_path", "Branch": "branch", "Started": "started_at"}
    plain |= {"Last active": "last_active", "Ended": "ended_at", "Turns": "turns", "Checkpoints": "checkpoints"}
    plain |= {"Last checkpoint": "last_checkpoint_id", "Last prompt": "last_prompt", "Transcript": "transcript_path"}
    yield from (f"{label}: {described[key]}" for label, key in plain.items() if key in described)
    yield f"Tokens: {tokens_and_cost(described)}"
    yield f"Files touched: {listed(described.get('files_touched', ())) or '-'}"


def list_sessions(
    everywhere: Annotated[bool, typer.Option("--all", help="Of every repository.")] = False, as_json: JsonFlag = False
) -> None:
    """List this repository's conversations, ended ones included. Outside a repository, list all."""
    from ecc_orch.conversations.catching_up import conversations_of

    place = place_of(".")
    with Store.open() as store:
        write_waiting_checkpoints(store, place)
        found = [views.describe(store, one) for one in conversations_of(store, None if everywhere else place)]
    if as_json:
        print_json(found)
    elif found:
        print_lines(session_table(found))
    else:
        advice = "" if place and place.enabled_since() else " `ecc enable` starts tracking in a repository."
        print_lines([f"No session is tracked.{advice}"])


def session_table(found: list[Row]) -> list[str]:
    rows = [
        (
            one["session_id"],
            one["agent"],
            state_of(one),
            short_time(one["last_active"]),
            one.get("worker") or one.get("branch") or "-",
            tokens_and_cost(one),
            shorten(" ".join(one.get("last_prompt", "").split()), 40),
        )
        for one in found
    ]
    return table([("SESSION", "AGENT", "STATUS", "ACTIVE (UTC)", "WORKER OR BRANCH", "TOKENS", "LAST PROMPT"), *rows])


def tokens(
    name: Annotated[str | None, typer.Argument(metavar="[SESSION_ID]", help=SESSION_HELP)] = None,
    agent_brief: Annotated[
        bool, typer.Option("--agent-brief", help="A few lines that tell an agent what to do next.")
    ] = False,
    here: Annotated[bool, typer.Option("--current", help="This worktree's last, as with no id.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Show a conversation's tokens and cost, and how to spend less."""
    refuse_both(agent_brief=agent_brief, json=as_json)
    if here and name:
        raise EccError("--current cannot be combined with a session's id")
    with Store.open() as store:
        report = views.tokens_of(lookup.named(store, name) if name else lookup.current(store, lookup.require_place()))
    if as_json:
        print_json(report)
    else:
        print_lines(brief_lines(report) if agent_brief else [*_heading(report), *report_lines(report)])
