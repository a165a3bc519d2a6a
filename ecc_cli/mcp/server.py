"""The tools behind the MCP SDK, over either transport."""

import json
import logging
import math
from itertools import count
from threading import Event
from typing import Any

import anyio
from mcp import types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from mcp.server.transport_security import TransportSecuritySettings
from starlette.types import ASGIApp

from ecc_cli.mcp import missions, state
from ecc_orch.documents import convert, suggest
from ecc_state import __version__
from ecc_state.errors import EccError, explain
from ecc_state.store import Row

log = logging.getLogger(__name__)

_TOOLS = {tool.tool_name(): tool for tool in (*missions.TOOLS, *state.TOOLS)}
_PROGRESS_SECONDS = 10
_INSTRUCTIONS = (
    "Runs coding agents in parallel, each in its own git worktree. Call plan_project, or create_project and "
    "create_mission; then dispatch_mission, wait_for_mission and get_report. Completed missions are merged into the "
    "project's branch. Nothing is pushed."
)

Context = ServerRequestContext[Any]


def _answer(name: str, arguments: dict[str, Any], abandoned: Event) -> Row:
    try:
        if name not in _TOOLS:
            raise EccError(f"Unknown tool: {name}", suggest(name, _TOOLS))
        return convert(arguments, _TOOLS[name], f"the call of {name}").run(abandoned)
    except (EccError, OSError) as error:
        explained = explain(error)
        return {"error": explained.message} | ({"hint": explained.hint} if explained.hint else {})
    except Exception as error:
        log.exception("%s failed", name)
        return {"error": f"a fault in ecc: {error!r}"}


async def _keep_alive(context: Context) -> None:
    """Clients give up on a call that stays silent."""
    for seconds in count(_PROGRESS_SECONDS, _PROGRESS_SECONDS):
        await anyio.sleep(_PROGRESS_SECONDS)
        await context.session.report_progress(seconds)


async def _call_tool(context: Context, call: types.CallToolRequestParams) -> types.CallToolResult:
    abandoned = Event()
    async with anyio.create_task_group() as group:
        group.start_soon(_keep_alive, context)
        try:
            # Outside the shared limit on threads, which waiting calls would use up.
            unlimited = anyio.CapacityLimiter(math.inf)
            answer = await anyio.to_thread.run_sync(
                _answer, call.name, call.arguments or {}, abandoned, abandon_on_cancel=True, limiter=unlimited
            )
        finally:
            abandoned.set()
            group.cancel_scope.cancel()
    text = json.dumps(answer, ensure_ascii=False).encode(errors="replace").decode()
    return types.CallToolResult(content=[types.TextContent(type="text", text=text)])


def _server() -> Server[Any]:
    listed = [
        types.Tool(
            name=name,
            description=" ".join((tool.__doc__ or "").split()),
            input_schema=tool.schema(),
            annotations=types.ToolAnnotations(read_only_hint=tool.reads_only),
        )
        for name, tool in _TOOLS.items()
    ]

    async def list_tools(*_: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=listed)

    return Server(
        "devfleet", version=__version__, instructions=_INSTRUCTIONS, on_list_tools=list_tools, on_call_tool=_call_tool
    )


def http_app() -> ASGIApp:
    """Without sessions, so that a client goes on when the server is restarted. Host and Origin are the guard's job."""
    unchecked = TransportSecuritySettings(enable_dns_rebinding_protection=False)
    return _server().streamable_http_app(stateless_http=True, transport_security=unchecked)


def serve_stdio() -> None:
    async def run() -> None:
        server = _server()
        async with stdio_server() as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())

    anyio.run(run)
