"""Both servers, asked by another user of the machine. Only root can be two users."""

import os
from contextlib import contextmanager

import pytest
from websockets.exceptions import InvalidStatus

from tests.support.serving import Served

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="being another user takes root")
_HELLO = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}


@contextmanager
def as_nobody():
    os.seteuid(65534)
    try:
        yield
    finally:
        os.seteuid(0)


@pytest.mark.parametrize(
    ("command", "path", "body"),
    [
        (("control-pane", "--no-open"), "/", None),
        (("control-pane", "--no-open"), "/api/snapshot", None),
        (("mcp",), "/mcp", {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": _HELLO}),
    ],
)
def test_another_user_needs_the_token(world, command, path, body):
    with Served(world, *command) as served:

        def status(token=None):
            return served.ask(path, body, token=token, accept="application/json, text/event-stream")[0]

        assert status() == 200
        with as_nobody():
            assert [status(), status("wrong"), status(served.token)] == [401, 401, 200]


def test_another_user_can_use_neither_the_live_feed_nor_the_browsers_link(world):
    world.script("browser", f'echo "$1" > {world.root}/link')
    with Served(world, "control-pane", env={"BROWSER": "browser"}) as served:
        ticketed = world.await_file("link").strip().removeprefix(served.url)
        with served.live() as feed:
            assert '"ownUser": true' in feed.recv()
        with as_nobody():
            assert served.ask(ticketed)[0] == 401
            with pytest.raises(InvalidStatus):
                served.live()
        assert served.ask(ticketed)[0] == 303
