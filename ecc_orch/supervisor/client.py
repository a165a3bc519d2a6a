"""What a command can ask of the supervisor."""

import contextlib
import json
import os
import socket
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import ecc_state
from ecc_orch.supervisor.reaching import connect, log_path, start
from ecc_state import workers
from ecc_state.errors import EccError
from ecc_state.store import Store

if TYPE_CHECKING:
    from ecc_orch.launch.order import Launched, Order

_ANSWER_SECONDS = 20
_MAX_TRIES = 5


def build() -> str:
    """Differs whenever ecc has been installed anew."""
    return f"{ecc_state.__version__} {os.stat(ecc_state.__file__).st_mtime_ns}"


def _exchange(connection: socket.socket, message: dict[str, Any], timeout: float | None) -> dict[str, Any] | None:
    """None if the supervisor went away before it answered."""
    with connection, contextlib.suppress(ConnectionError):
        connection.settimeout(timeout)
        try:
            connection.sendall(json.dumps(message).encode() + b"\n")
            line = connection.makefile("rb").readline()
        except TimeoutError:
            raise EccError("the supervisor does not answer", f"see {log_path()}; killing it loses nothing") from None
        if line.endswith(b"\n"):
            reply: dict[str, Any] = json.loads(line)
            return reply
    return None


def call(method: str, arguments: object = None, *, timeout: float | None = _ANSWER_SECONDS) -> Any:
    """Every method is safe to repeat, so a supervisor that dies or is out of date is simply replaced."""
    message = {"method": method, "arguments": arguments, "build": build()}
    for _ in range(_MAX_TRIES):
        reply = _exchange(connect() or start(), message, timeout)
        if reply is None:
            continue
        if "error" in reply:
            raise EccError(reply["error"], reply["hint"])
        if "result" in reply:
            return reply["result"]
        stop()
    raise EccError("the supervisor keeps going away", f"see {log_path()}")


def launch(order: "Order") -> "Launched":
    import msgspec

    from ecc_orch.launch.order import Launched

    return msgspec.convert(call("launch", msgspec.to_builtins(order), timeout=None), Launched)


def share_github_access(env: Mapping[str, str]) -> None:
    """For its refresh of claimed epics. A supervisor that is not running is not started for that."""
    from ecc_orch.github.access import VARIABLES

    if (access := {name: env[name] for name in VARIABLES if name in env}) and (connection := connect()):
        _exchange(connection, {"method": "github", "arguments": access, "build": build()}, _ANSWER_SECONDS)


def sync(uids: list[str] | None = None) -> None:
    """Returns once a supervisor has had a fresh look at those workers, or at every unfinished one."""
    call("sync", uids)


def freshen(store: Store) -> None:
    """Call before showing workers, so that a dead one never shows as running."""
    if workers.any_unfinished(store):
        sync()


def status() -> dict[str, Any]:
    connection = connect()
    reply = connection and _exchange(connection, {"method": "status"}, _ANSWER_SECONDS)
    return reply["result"] if reply else {"pid": None}


def stop() -> None:
    """Workers go on. The supervisor's answer is to exit, which closes the connection."""
    if connection := connect():
        _exchange(connection, {"method": "stop"}, _ANSWER_SECONDS)
