"""`ecc session resume`."""

import os
import shlex
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from ecc_cli.commands.session.showing import session_table
from ecc_cli.conversations import write_waiting_checkpoints
from ecc_cli.output import JsonFlag, can_ask, note, print_json, print_lines, require_consent
from ecc_orch.conversations import lookup
from ecc_orch.conversations.place import Place
from ecc_orch.views.conversations import describe
from ecc_state.conversations import Conversation
from ecc_state.errors import EccError
from ecc_state.store import Store
from ecc_state.text import counted, listed

if TYPE_CHECKING:
    from ecc_orch.checkpoints.resuming import Resumed

_MOST_OFFERED = 30


def resume(
    branch: Annotated[
        str | None, typer.Argument(metavar="[BRANCH]", help="Without one, pick a stopped conversation.")
    ] = None,
    force: Annotated[
        bool, typer.Option("--force", "-f", help="Take an older checkpoint unasked, and replace the local log with it.")
    ] = False,
    session: Annotated[str | None, typer.Option(metavar="ID", help="This conversation, not the last one.")] = None,
    remote: Annotated[str | None, typer.Option(metavar="NAME", help="The remote to try first.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Switch to a branch and go on with its conversation, fetching both if need be.

    No commit or edit is ever discarded, and a local log is backed up before it is replaced.
    """
    from ecc_orch.checkpoints import branches, resuming

    place = lookup.require_place()
    with Store.open() as store:
        write_waiting_checkpoints(store, place)
        if branch:
            chosen = branches.find_resumable(place, branch, remote, session)
            if chosen.newer_commits and not force:
                behind = f"last checkpoint of {branch} is {counted(chosen.newer_commits, 'commit')} behind its tip"
                require_consent(f"The {behind}. Resume from it, keeping those commits?", f"the {behind}")
            if chosen.others:
                note(f"That checkpoint also holds {listed(chosen.others)}; --session chooses.")
            resumed = resuming.restore(
                store, branches.switch(place, chosen.branch or branch, chosen.tracks), chosen, overwrite=force
            )
        else:
            picked = lookup.named(store, session) if session else _pick(store, place)
            resumed = resuming.resume_tracked(store, place, picked, overwrite=force)
    _hand_over(resumed, as_json)


def _pick(store: Store, place: Place) -> Conversation:
    from ecc_orch.checkpoints.resuming import stopped
    from ecc_orch.conversations.catching_up import conversations_of

    offered = stopped(conversations_of(store, place))[:_MOST_OFFERED]
    if not offered:
        raise EccError("this repository has no stopped session", "name a branch: `ecc session resume BRANCH`")
    if not can_ask():
        raise EccError(
            "the picker needs a terminal", "name a branch, or pass --session with an id from `ecc session list`"
        )
    for number, line in enumerate(session_table([describe(store, one) for one in offered])):
        note(f"{number or '':>2}  {line}")
    while not 1 <= (number := typer.prompt("Resume which", default=1, err=True)) <= len(offered):
        note(f"Give a number from 1 to {len(offered)}.")
    return offered[number - 1]


def _hand_over(resumed: "Resumed", as_json: bool) -> None:
    if resumed.backup:
        note(f"The local log was backed up to {resumed.backup}.")
    if resumed.local_is_behind:
        note("warning: the checkpoint has turns that the local log lacks, and that was kept; --force replaces it")
    elsewhere = "" if os.path.samefile(resumed.folder, ".") else f"cd {shlex.quote(resumed.folder)} && "
    line = elsewhere + shlex.join(resumed.command)
    if as_json:
        print_json({key: getattr(resumed, key) for key in resumed.__struct_fields__})
        return
    note(f"{'Restored' if resumed.restored else 'Kept the local log of'} {resumed.session_id}. To go on with it:")
    print_lines([line])
    if can_ask() and typer.confirm("Start it now?", default=True, err=True):
        sys.stdout.flush()
        os.chdir(resumed.folder)
        os.execvpe(resumed.command[0], resumed.command, os.environ | {"PWD": resumed.folder})
