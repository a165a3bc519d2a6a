"""Serving an app on loopback, behind the guard."""

import asyncio
import errno
import socket
from collections.abc import Callable
from contextlib import suppress

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.h11_impl import H11Protocol

from ecc_cli.serving.guard import MAX_REQUEST_BYTES, Guard
from ecc_orch.system.peers import is_own_user
from ecc_state.errors import EccError


class _KnowingItsPeer(H11Protocol):
    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        theirs, ours = transport.get_extra_info("peername"), transport.get_extra_info("sockname")
        self.app_state = self.app_state | {"own_user": bool(theirs) and is_own_user(theirs[:2], ours[:2])}


def serve(app: ASGIApp, port: int, token: str, announce: Callable[[int], None]) -> None:
    """Until it is interrupted. `announce` is given the port once connections are accepted; 0 takes a free one."""
    sockets = _listening(port)
    config = uvicorn.Config(
        Guard(app, token),
        http=_KnowingItsPeer,
        ws="websockets-sansio",
        ws_max_size=MAX_REQUEST_BYTES,
        ws_per_message_deflate=False,
        proxy_headers=False,
        access_log=False,  # it would hold the token
        log_level="warning",
        timeout_graceful_shutdown=1,
    )
    announce(sockets[0].getsockname()[1])
    with suppress(KeyboardInterrupt):
        uvicorn.Server(config).run(sockets)


def _listening(port: int) -> list[socket.socket]:
    """On both loopback addresses, since `localhost` may mean either, and somebody else could take the other."""
    sockets: list[socket.socket] = []
    for family, host in ((socket.AF_INET, "127.0.0.1"), (socket.AF_INET6, "::1")):
        try:
            listener = socket.create_server((host, sockets[0].getsockname()[1] if sockets else port), family=family)
        except OSError as error:
            if not sockets or error.errno == errno.EADDRINUSE:
                cause = "it is in use" if error.errno == errno.EADDRINUSE else error.strerror
                raise EccError(f"cannot listen on port {port}: {cause}", "choose another with --port") from error
        else:
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            sockets.append(listener)
    return sockets
