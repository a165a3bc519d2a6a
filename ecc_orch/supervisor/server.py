"""The supervisor's socket: one line of JSON in, one line out."""

import json
import logging
import os
import socketserver
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from ecc_orch.supervisor.client import build
from ecc_orch.supervisor.process import leave
from ecc_orch.supervisor.reaching import SOCKET_NAME, log_path
from ecc_state.errors import EccError, explain

log = logging.getLogger(__name__)

_MAX_REQUEST_BYTES = 128 * 2**20


class Server(socketserver.ThreadingUnixStreamServer):
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, methods: dict[str, Callable[[Any], object]], status: Callable[[], object]) -> None:
        self._methods = methods
        self._status = status
        self._build = build()
        self._calls: set[object] = set()
        self.called_at = time.monotonic()
        Path(SOCKET_NAME).unlink(missing_ok=True)
        super().__init__(SOCKET_NAME, socketserver.StreamRequestHandler)

    def server_bind(self) -> None:
        super().server_bind()
        os.chmod(SOCKET_NAME, 0o600)

    @property
    def busy(self) -> bool:
        return bool(self._calls)

    def finish_request(self, request: Any, client_address: object) -> None:
        self._calls.add(request)
        try:
            with suppress(ConnectionError), request.makefile("rb") as incoming:
                if (line := incoming.readline(_MAX_REQUEST_BYTES)).endswith(b"\n"):
                    request.sendall(json.dumps(self._answer(json.loads(line))).encode() + b"\n")
        finally:
            self._calls.discard(request)

    def _answer(self, message: dict[str, Any]) -> dict[str, object]:
        # Every version must understand these two, since they are how one replaces another.
        if message["method"] == "status":
            return {"result": self._status()}
        if message["method"] == "stop":
            leave("asked to stop")
        if message["build"] != self._build:
            return {"outdated": True}
        self.called_at = time.monotonic()
        try:
            return {"result": self._methods[message["method"]](message["arguments"])}
        except (EccError, OSError) as error:
            explained = explain(error)
            return {"error": explained.message, "hint": explained.hint}
        except Exception as error:
            log.exception("%s failed", message["method"])
            return {"error": f"the supervisor met a fault: {error!r}", "hint": f"see {log_path()}"}
