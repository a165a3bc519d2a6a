"""`ecc mcp`."""

from typing import Annotated

import typer

from ecc_state.errors import EccError

_PORT = 18801


def command(
    port: Annotated[int | None, typer.Option(min=0, max=65535, help=f"By default {_PORT}; 0 takes a free one.")] = None,
    stdio: Annotated[bool, typer.Option("--stdio", help="Serve one client on stdin and stdout.")] = False,
) -> None:
    """Serve DevFleet's tools, status and work items to an agent, over MCP.

    \b
    Examples:
      ecc mcp
      claude mcp add --scope project --transport http devfleet http://localhost:18801/mcp
      claude mcp add devfleet -- ecc mcp --stdio
    """
    if stdio and port is not None:
        raise EccError("--port and --stdio cannot be combined", "choose one")
    from ecc_orch.missions.settings import places

    places()  # a bad value is told now, and to the one who can mend it
    from ecc_cli.mcp.server import http_app, serve_stdio

    if stdio:
        serve_stdio()
        return
    from ecc_cli.serving.guard import new_token
    from ecc_cli.serving.server import serve

    token = new_token()

    def announce(bound: int) -> None:
        print(f"MCP at http://localhost:{bound}/mcp - other users of this machine add ?token={token}", flush=True)

    serve(http_app(), _PORT if port is None else port, token, announce)
