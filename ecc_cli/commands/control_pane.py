"""`ecc control-pane`."""

import threading
from typing import Annotated

import typer

from ecc_cli.output import note


def command(
    port: Annotated[int, typer.Option(min=0, max=65535, help="On loopback. 0 takes a free one.")] = 8765,
    no_open: Annotated[bool, typer.Option("--no-open", help="Do not open a browser.")] = False,
    read_only: Annotated[bool, typer.Option("--read-only", help="Allow no action, even with the token.")] = False,
) -> None:
    """Serve a live page of who needs you, workers, gates, work items and status, until Ctrl-C.

    Its actions need the token in the link that is printed.

    \b
    Examples:
      ecc control-pane
      ecc control-pane --port 9000 --no-open --read-only
    """
    import webbrowser

    from ecc_cli.pane.app import Pane
    from ecc_cli.serving.guard import new_token
    from ecc_cli.serving.server import serve

    pane = Pane(token := new_token(), read_only=read_only)

    def announce(bound: int) -> None:
        print(f"Control pane: http://127.0.0.1:{bound}/?token={token}", flush=True)
        note("Whoever has that link can " + ("read all that it shows." if read_only else "act as you. Ctrl-C ends it."))
        if no_open:
            pane.ticket = None
        else:
            link = f"http://127.0.0.1:{bound}/?ticket={pane.ticket}"
            threading.Thread(target=webbrowser.open, args=(link,), daemon=True).start()

    serve(pane.app(), port, token, announce)
