"""`ecc supervisor`."""

import os
import time
from typing import Annotated

import typer

from ecc_cli.output import JsonFlag, print_json
from ecc_orch.supervisor import client
from ecc_state.errors import EccError

command = typer.Typer(
    help="""Manage the background process that starts and watches workers.

    It starts by itself when needed and leaves when idle. Workers belong to tmux, and outlive it.

    \b
    Examples:
      ecc supervisor status --json
      ecc supervisor run
    """
)

_TAKE_OVER_SECONDS = 10


@command.command()
def start(as_json: JsonFlag = False) -> None:
    """Start it, unless it is running."""
    client.sync()
    client.share_github_access(os.environ)
    status(as_json)


@command.command()
def stop(as_json: JsonFlag = False) -> None:
    """Stop it. Workers go on, and the next supervisor catches up."""
    pid = client.status()["pid"]
    client.stop()
    if pid and not as_json:
        print(f"stopped pid {pid}")
    else:
        status(as_json)


@command.command()
def status(as_json: JsonFlag = False) -> None:
    """Say whether it is running. This never starts it."""
    found = client.status()
    if as_json:
        print_json(found)
    elif found["pid"]:
        print(f"running as pid {found['pid']}, version {found['version']}, since {found['startedAt']}")
        print(f"last health pass: {found['lastHealthPassAt'] or 'none yet'}")
    else:
        print("not running")


@command.command()
def run(
    take_over: Annotated[bool, typer.Option("--take-over", help="Replace a supervisor that is running.")] = False,
) -> None:
    """Run it in the foreground, as a process manager wants. It stays when idle."""
    from ecc_orch.supervisor.process import acquire_lock, serve

    deadline = time.monotonic() + _TAKE_OVER_SECONDS
    while not acquire_lock():
        if not take_over or time.monotonic() > deadline:
            raise EccError("a supervisor is already running for this ECC_HOME", "pass --take-over to replace it")
        client.stop()
        time.sleep(0.01)
    serve(on_demand=False)
