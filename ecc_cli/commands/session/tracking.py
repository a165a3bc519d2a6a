"""`ecc session stop` and `adopt`."""

from typing import Annotated

import typer

from ecc_cli.commands.session.showing import SESSION_HELP
from ecc_cli.output import JsonFlag, print_json, print_lines, require_consent
from ecc_orch.conversations import lifecycle, lookup
from ecc_orch.conversations.place import place_of
from ecc_orch.views.conversations import describe
from ecc_state import conversations
from ecc_state.errors import EccError
from ecc_state.store import Store
from ecc_state.text import listed

OptionalSession = Annotated[str | None, typer.Argument(metavar="[SESSION_ID]", help=SESSION_HELP)]


def stop(
    name: OptionalSession = None,
    everything: Annotated[bool, typer.Option("--all", help="Every active one of this repository.")] = False,
    force: Annotated[bool, typer.Option("--force", "-f", help="Do not ask.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Mark conversations as ended. Their agents go on running, and no checkpoint is made: commit first.

    With no id, the one that is active in this worktree.
    """
    from ecc_orch.conversations.catching_up import conversations_of

    if name and everything:
        raise EccError("--all cannot be combined with a session's id")
    with Store.open() as store:
        if name:
            chosen = [lookup.named(store, name)]
            if not conversations.find(store, chosen[0].id):
                raise EccError(f"the session {name} is not tracked, so there is nothing to stop")
        elif everything:
            chosen = [one for one in conversations_of(store, place_of(".")) if one.live]
        else:
            place = lookup.require_place()
            chosen = [lifecycle.only_one([one for one in lookup.in_worktree(store, place) if one.live], place.worktree)]
        if (live := listed([one.id for one in chosen if one.live])) and not force:
            require_consent(f"Stop {live}?", f"will not stop {live} without your consent")
        stopped = [describe(store, lifecycle.stop(store, one)) for one in chosen]
    if as_json:
        print_json(stopped)
    else:
        print_lines([f"Stopped {one['session_id']}." for one in stopped] or ["No session is active."])


def adopt(
    source: Annotated[str, typer.Option("--from", metavar="PATH", help="The worktree that tracks it now.")],
    name: OptionalSession = None,
    force: Annotated[bool, typer.Option("--force", "--yes", help="Do not ask, within one repository.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Move a conversation here from another worktree, so that the commits made here are linked to it.

    With no id, the one that has been active there in the last 12 hours.
    """
    here, there = lookup.require_place(), lookup.require_place(source)
    with Store.open() as store:
        conversation = lifecycle.to_adopt(store, name, there, here)
        if conversation.git_dir == here.git_dir and not force:
            tracked = f"this repository tracks {conversation.id} already, in {conversation.worktree}"
            require_consent(f"Move {conversation.id} here from {conversation.worktree}?", tracked, "--force or --yes")
        adopted = describe(store, lifecycle.adopt(store, conversation, there, here))
    if as_json:
        print_json(adopted)
    else:
        print_lines([f"Adopted {conversation.id} into {here.worktree}."])
