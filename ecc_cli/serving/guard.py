"""Who may use a server. It stands before everything that is served, WebSockets included."""

import hmac
import re
import secrets

from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_REQUEST_BYTES = 2**20

_LOOPBACK = re.compile(r"(localhost|127\.0\.0\.1|\[::1\])(:\d{1,5})?", re.IGNORECASE)


def new_token() -> str:
    """It is kept in memory alone: in no file and no variable, where a worker could find it."""
    return secrets.token_urlsafe(24)


def refusal(status: int, error: str, hint: str | None = None) -> JSONResponse:
    return JSONResponse({"ok": False, "error": error, "hint": hint}, status)


class Guard:
    """What passes has `state.has_token` and `state.own_user`, and one of them is true."""

    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app, self._token = app, token.encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
            return
        objection = self._objection(HTTPConnection(scope))
        if objection and scope["type"] == "websocket":
            await send({"type": "websocket.close"})
        elif scope["type"] == "websocket":
            await self._app(scope, receive, send)
        elif objection or (body := await _body(receive)) is None:
            await (objection or _TOO_LARGE)(scope, receive, send)
        else:
            await self._app(scope, _replaying(body, receive), send)

    def _objection(self, asked: HTTPConnection) -> JSONResponse | None:
        host, origin = asked.headers.get("host", ""), asked.headers.get("origin")
        if not _LOOPBACK.fullmatch(host):
            return refusal(421, "this server answers only as localhost")
        following_a_link = asked.headers.get("sec-fetch-dest") == "document" and asked.scope["path"] == "/"
        from_afar = asked.headers.get("sec-fetch-site") in ("cross-site", "same-site") and not following_a_link
        if from_afar or origin not in (None, f"http://{host}"):
            return refusal(403, "this server does not answer other sites' pages")
        scheme, _, bearer = asked.headers.get("authorization", "").partition(" ")
        given = bearer if scheme.lower() == "bearer" else asked.query_params.get("token", "")
        asked.state.has_token = hmac.compare_digest(given.encode(), self._token)
        if not (asked.state.has_token or asked.state.own_user):
            return refusal(401, "this server is another user's", "ask them for the token that it printed")
        length = asked.headers.get("content-length", "0")
        return _TOO_LARGE if len(length) > 9 or int(length) > MAX_REQUEST_BYTES else None


_TOO_LARGE = refusal(413, f"the request is over the limit of {MAX_REQUEST_BYTES} bytes")


async def _body(receive: Receive) -> bytes | None:
    """None if it is too large, which a chunked one does not say beforehand."""
    body = bytearray()
    while len(body) <= MAX_REQUEST_BYTES:
        message = await receive()
        body += message.get("body", b"")
        if not message.get("more_body"):
            return bytes(body) if message["type"] == "http.request" and len(body) <= MAX_REQUEST_BYTES else None
    return None


def _replaying(body: bytes, receive: Receive) -> Receive:
    waiting: list[Message] = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return waiting.pop() if waiting else await receive()

    return replay
