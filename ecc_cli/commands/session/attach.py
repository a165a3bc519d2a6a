"""`ecc session attach`."""

from typing import Annotated

import typer

from ecc_cli.commands.session.showing import SESSION_HELP
from ecc_cli.conversations import agent_called, write_waiting_checkpoints
from ecc_cli.output import JsonFlag, note, print_json, print_lines, require_consent
from ecc_orch.conversations import lookup
from ecc_state.errors import EccError
from ecc_state.store import Store
from ecc_state.text import listed


def attach(
    name: Annotated[str, typer.Argument(metavar="SESSION_ID", help=SESSION_HELP)],
    agent: Annotated[str, typer.Option("--agent", "-a", help="Whose transcripts to search first.")] = "claude-code",
    force: Annotated[bool, typer.Option("--force", "-f", help="Amend the commit's message without asking.")] = False,
    rewrite_pushed: Annotated[bool, typer.Option("--rewrite-pushed", help="Even if the commit is pushed.")] = False,
    review: Annotated[bool, typer.Option("--review", help="Mark it as a review.")] = False,
    skills: Annotated[
        list[str] | None, typer.Option(metavar="SKILL", help="A skill of the review. May be repeated.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Link a conversation to the last commit. Only its message changes, and only if it has no checkpoint yet."""
    from ecc_orch.checkpoints import attaching

    if skills and not review:
        raise EccError("--skills requires --review")
    place = lookup.require_place()
    with Store.open() as store:
        write_waiting_checkpoints(store, place)
        head = attaching.examine_head(place)
        conversation = lookup.named(store, name, agent_called(agent))
        commit = f'{head.commit[:12]} "{head.subject}"'
        if head.pushed_to and not head.checkpoint:
            danger = f"{commit} is already pushed, to {listed(head.pushed_to)}, and amending it rewrites shared history"
            if force and rewrite_pushed:
                note(f"warning: {danger}")
            else:
                require_consent(f"{danger}. Amend it anyway?", danger, "--force --rewrite-pushed")
        elif not (head.checkpoint or force):
            require_consent(f"Add the trailer to {commit}?", f"linking {commit} means amending its message")
        checkpoint = attaching.attach(store, place, head, conversation, (skills or []) if review else None)
    if as_json:
        print_json({"session_id": conversation.id, "checkpoint_id": checkpoint, "amended": not head.checkpoint})
    else:
        print_lines([f'Attached {conversation.id} to "{head.subject}", in checkpoint {checkpoint}.'])
