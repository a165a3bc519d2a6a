"""`ecc host`."""

import getpass
import logging
import os
import socket
import time
from typing import Annotated

import typer

from ecc_cli.output import JsonFlag, note, print_json, print_lines, table
from ecc_orch.hosts import require_extra
from ecc_orch.plans.names import host_name
from ecc_state.clock import epoch
from ecc_state.text import counted

command = typer.Typer(
    help="""Spread workers over several machines, through Temporal at TEMPORAL_ADDRESS.

    \b
    Examples:
      ecc host join --name attic --slots 8
      ecc host list
      ecc host drain attic
    """
)

Name = Annotated[str, typer.Argument(metavar="NAME", help="As `ecc host list` shows it.")]


@command.command()
def join(
    name: Annotated[str, typer.Option(help="What plans call this machine.")],
    slots: Annotated[int, typer.Option(min=1, max=1000, help="How many workers it runs at once.")],
    ssh: Annotated[str | None, typer.Option(help="How `ecc attach` reaches it. By default USER@HOSTNAME.")] = None,
    snapshot_seconds: Annotated[float, typer.Option(min=1, help="How often running work is pushed.")] = 15,
) -> None:
    """Make this machine take work, until Ctrl-C. Its workers get this shell's variables and credentials.

    Whoever can reach the Temporal server can then run commands here, as you.

    \b
    Examples:
      ecc host join --name attic --slots 8
    """
    require_extra()
    from ecc_orch.hosts import joining
    from ecc_orch.hosts.carrier import Terms
    from ecc_orch.system.environment import require_programs

    require_programs()
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%H:%M:%S")
    logging.getLogger("ecc_orch").setLevel(logging.INFO)
    terms = Terms(host_name(name), slots, ssh or f"{getpass.getuser()}@{socket.gethostname()}", snapshot_seconds)
    try:
        joining.join(terms, lambda: print(f"Joined as {terms.name}, with {counted(slots, 'slot')}", flush=True))
    except KeyboardInterrupt:
        note("Left. Its workers go on; join again soon, or their tasks count as lost.")
        os._exit(0)  # the SDK's threads would hold up an ordinary exit


@command.command("list")
def list_hosts(as_json: JsonFlag = False) -> None:
    """List the hosts, their free slots, and when each was last in touch."""
    require_extra()
    from ecc_orch.hosts import roster, temporal

    hosts = temporal.wait_for(roster.listing())
    if as_json:
        print_json({"hosts": hosts})
        return
    rows = [
        (one["name"], one["state"], str(one["busySlots"]), str(one["freeSlots"]), _ago(one["lastContactAt"]))
        for one in hosts
    ]
    heading = ("HOST", "STATE", "BUSY", "FREE", "LAST CONTACT")
    print_lines(table([heading, *rows]) if rows else ["No hosts. On each machine, run `ecc host join`."])


def _ago(at: str) -> str:
    seconds = max(0, int(time.time() - epoch(at)))
    return f"{seconds}s ago" if seconds < 120 else f"{seconds // 60}m ago"


@command.command()
def drain(name: Name, undo: Annotated[bool, typer.Option("--undo", help="Have it take work again.")] = False) -> None:
    """Have a host finish what it runs, and start nothing more."""
    require_extra()
    from ecc_orch.hosts import roster, temporal

    temporal.wait_for(roster.drain(name := host_name(name), undo=undo))
    print(f"{name} takes work again" if undo else f"{name} is draining; `ecc host list` shows when it is done")


@command.command()
def forget(name: Name) -> None:
    """Take a host that is gone off the list, which frees its name."""
    require_extra()
    from ecc_orch.hosts import roster, temporal

    temporal.wait_for(roster.forget(name := host_name(name)))
    print(f"Forgot {name}")
