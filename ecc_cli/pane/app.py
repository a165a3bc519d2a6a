"""The pane's routes."""

import asyncio
import base64
import getpass
import hashlib
import hmac
import json
import os
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

import msgspec
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.routing import Route, WebSocketRoute
from starlette.websockets import WebSocket, WebSocketDisconnect

from ecc_cli.pane.actions import ACTIONS, READS, Given, Names
from ecc_cli.pane.feed import Feed, as_json, until_next_tick
from ecc_cli.serving.guard import new_token, refusal
from ecc_state.clock import now_iso
from ecc_state.errors import EccError, explain
from ecc_state.store import Row, Store

_PAGE = Path(__file__).with_name("page")
_SCRIPTS = ("base", "pictures", "drafts", "workers", "board", "status", "keyboard", "main")
_HEARTBEAT_SECONDS = 2
_HEADERS = {"cache-control": "no-store", "x-content-type-options": "nosniff", "referrer-policy": "no-referrer"}


class Pane:
    def __init__(self, token: str, *, read_only: bool) -> None:
        self._token, self._read_only, self._feed = token, read_only, Feed()
        # For the link that a browser is started with, since anybody can read a program's arguments.
        self.ticket: str | None = new_token()
        self._page, self._policy = _page()

    def app(self) -> Starlette:
        routes = [
            Route("/", self._show_page),
            Route("/api/health", self._health),
            Route("/api/snapshot", self._snapshot),
            WebSocketRoute("/api/live", self._live),
            *(Route(path, partial(self._call, read)) for path, read in READS.items()),
            *(Route(path, partial(self._act, action), methods=["POST"]) for path, action in ACTIONS.items()),
            Route("/api/actions/{id}", partial(self._act, _no_such_action), methods=["POST"]),
        ]
        return Starlette(routes=routes, exception_handlers=dict.fromkeys((EccError, OSError, HTTPException), _failure))

    async def _show_page(self, request: Request) -> Response:
        ticket = request.query_params.get("ticket", "").encode()
        if self.ticket and request.state.own_user and hmac.compare_digest(ticket, self.ticket.encode()):
            self.ticket = None
            return RedirectResponse(f"/?token={self._token}", 303, _HEADERS)
        return HTMLResponse(self._page, headers=_HEADERS | {"content-security-policy": self._policy})

    def _places(self) -> Row:
        return {"repoRoot": os.getcwd(), "dbPath": str(self._feed.path), "stateDbPath": str(self._feed.path)}

    async def _health(self, _: Request) -> Response:
        return _json({"ok": True, **self._places(), "allowActions": not self._read_only})

    async def _snapshot(self, request: Request) -> Response:
        query = request.query_params.get("query", "").strip()
        knowledge = {"query": query, "entityCount": 0, "observationCount": 0, "results": []}
        own = {"generatedAt": now_iso(), "execution": {"allowActions": not self._read_only}, "knowledge": knowledge}
        return _json(await self._feed.snapshot() | self._places() | own)

    async def _act(self, action: Callable[[Store, Names, Given], Row], request: Request) -> Response:
        if self._read_only:
            return refusal(403, "this pane is read-only")
        if not request.state.has_token:
            return refusal(403, "actions need the token", "open the link that `ecc control-pane` printed")
        return await self._call(action, request)

    async def _call(self, work: Callable[[Store, Names, Given], Row], request: Request) -> Response:
        try:
            given = msgspec.json.decode(await request.body() or b"{}", type=Given)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise EccError(f"the request is not valid: {error}") from error

        def with_a_store() -> Row:
            with Store.open() as store:
                return work(store, request.path_params, given)

        # Not in the loop's few threads, all of which merges with long checks could take.
        return _json({"ok": True} | await run_in_threadpool(with_a_store))

    async def _live(self, socket: WebSocket) -> None:
        """The page names the worker whose output it wants. It is sent whatever has changed, and a sign of life."""
        await socket.accept()
        hello = {"readOnly": self._read_only, "hasToken": socket.state.has_token, "ownUser": socket.state.own_user}
        chosen = [""]
        listening = asyncio.create_task(_listen(socket, chosen))
        with suppress(WebSocketDisconnect, RuntimeError):
            await socket.send_text(json.dumps({"access": hello | {"user": getpass.getuser()}}))
            await self._feed.look()
            sent: dict[str, bytes] = {}
            sent_at = 0.0
            while not listening.done():
                now, uid = self._feed.sections(), chosen[0]
                now["output"] = as_json({"uid": uid, "text": await self._feed.output(uid) if uid else ""})
                changed = {name: msgspec.Raw(part) for name, part in now.items() if sent.get(name) != part}
                if changed or time.monotonic() - sent_at > _HEARTBEAT_SECONDS:
                    await socket.send_text(msgspec.json.encode(changed).decode())
                    sent, sent_at = now, time.monotonic()
                await asyncio.wait([listening], timeout=until_next_tick())
        listening.cancel()


async def _listen(socket: WebSocket, chosen: list[str]) -> None:
    while (message := await socket.receive())["type"] == "websocket.receive":
        chosen[0] = (message.get("text") or "")[:100]


def _no_such_action(_: Store, names: Names, __: Given) -> Row:
    raise HTTPException(404, f'there is no action "{names["id"]}": ecc has no knowledge base')


def _json(document: Row) -> Response:
    return Response(as_json(document), media_type="application/json", headers=_HEADERS)


async def _failure(_: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return refusal(error.status_code, error.detail)
    assert isinstance(error, EccError | OSError)
    return refusal(400, explain(error).message, explain(error).hint)


def _page() -> tuple[str, str]:
    """One document, and a policy under which nothing but its own script and style can run or load."""
    style, script = (
        (_PAGE / "style.css").read_text(),
        "\n".join((_PAGE / f"{name}.js").read_text() for name in _SCRIPTS),
    )
    style_hash, script_hash = (
        base64.b64encode(hashlib.sha256(text.encode()).digest()).decode() for text in (style, script)
    )
    page = (_PAGE / "index.html").read_text().replace("<style></style>", f"<style>{style}</style>")
    policy = (
        f"default-src 'none'; script-src 'sha256-{script_hash}'; style-src 'sha256-{style_hash}'; img-src data:; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    )
    return page.replace("<script></script>", f"<script>{script}</script>"), policy
