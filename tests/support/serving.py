"""One of ecc's HTTP servers, started on a free port."""

import http.client
import json
import re
import socket

from websockets.sync.client import connect

from tests.support.world import ECC, PEER


class Served:
    """It must print a line with its address, and its token as `token=...`, on stdout."""

    def __init__(self, world, *command, port=0, env=None):
        self.process = world.spawn(ECC, *command, "--port", port, env=env)
        self.announcement = self.process.stdout.readline()
        assert self.announcement, self.process.communicate()[1]
        self.port = int(re.search(r":(\d+)/", self.announcement)[1])
        self.token = re.search(r"token=([\w-]+)", self.announcement)[1]
        self.url = f"http://127.0.0.1:{self.port}"

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        assert "Traceback" not in (errors := self.process.communicate()[1]), errors

    def live(self, token=None, **options):
        """The page's WebSocket."""
        return connect(f"ws://127.0.0.1:{self.port}/api/live?token={token or ''}", proxy=None, max_size=None, **options)

    def ask(self, path, body=None, *, token=None, **headers):
        """The status, and the reply's JSON or else its text."""
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        headers |= {"authorization": f"Bearer {token}"} if token else {}
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        content = json.dumps(body) if isinstance(body, dict) else body
        connection.request(
            "GET" if body is None else "POST", path, content, {"content-type": "application/json"} | headers
        )
        reply = connection.getresponse()
        text = reply.read().decode()
        connection.close()
        return reply.status, json.loads(text) if "json" in reply.headers.get("content-type", "") else text


class EccsPane(Served):
    """ECC's own, which has no token."""

    def __init__(self, world):
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.process = world.spawn("node", PEER / "control-pane.js", "--port", self.port, "--no-open")
        assert self.process.stdout.readline(), self.process.communicate()[1]
