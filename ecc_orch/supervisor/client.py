"""Reaching the supervisor from a command, and starting it when there is none."""

import contextlib
import json
import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import ecc_state
from ecc_orch.system.environment import for_supervisor, require_programs
from ecc_state import workers
from ecc_state.errors import EccError
from ecc_state.home import ecc_home, private_dir
from ecc_state.store import Store

if TYPE_CHECKING:
    from ecc_orch.launch.order import Launched, Order

SOCKET_NAME = "supervisor.sock"
_START_SECONDS = 30
_ANSWER_SECONDS = 20
_MAX_TRIES = 5


def log_path() -> Path:
    return ecc_home() / "supervisor.log"


def build() -> str:
    """Differs whenever ecc has been installed anew."""
    return f"{ecc_state.__version__} {os.stat(ecc_state.__file__).st_mtime_ns}"


@contextlib.contextmanager
def _short_address() -> Iterator[str]:
    """A socket's address may be only about 100 bytes long, so a deep home is reached through a link."""
    path = ecc_home() / SOCKET_NAME
    if len(bytes(path)) < 100:
        yield str(path)
        return
    import tempfile

    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        os.symlink(path, f"{folder}/s")
        yield f"{folder}/s"


def _connect() -> socket.socket | None:
    connection = socket.socket(socket.AF_UNIX)
    try:
        with _short_address() as address:
            connection.connect(address)
    except (FileNotFoundError, ConnectionRefusedError):
        connection.close()
        return None
    return connection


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


def _start() -> socket.socket:
    from ecc_orch.config import load_config

    # Here, so that what is wrong is told to the user and not to the supervisor's log.
    require_programs()
    load_config()
    home = private_dir()
    deadline = time.monotonic() + _START_SECONDS
    child = None
    while not (connection := _connect()):
        if time.monotonic() > deadline or (child and child.poll()):
            raise EccError("the supervisor did not start", f"see {log_path()}, or run `ecc supervisor run`")
        # One that ends without an error has met another that is still starting, or just leaving.
        if child is None or child.returncode == 0:
            with open(os.open(log_path(), os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600), "wb") as log:
                child = subprocess.Popen(
                    [sys.executable, "-P", "-X", "utf8", "-m", "ecc_orch.supervisor"],
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    cwd=home,
                    env=for_supervisor(os.environ) | {"ECC_HOME": str(home)},
                    start_new_session=True,
                )
        time.sleep(0.01)
    return connection


def call(method: str, arguments: object = None, *, timeout: float | None = _ANSWER_SECONDS) -> Any:
    """Every method is safe to repeat, so a supervisor that dies or is out of date is simply replaced."""
    message = {"method": method, "arguments": arguments, "build": build()}
    for _ in range(_MAX_TRIES):
        reply = _exchange(_connect() or _start(), message, timeout)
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

    if (access := {name: env[name] for name in VARIABLES if name in env}) and (connection := _connect()):
        _exchange(connection, {"method": "github", "arguments": access, "build": build()}, _ANSWER_SECONDS)


def sync() -> None:
    """Returns once a supervisor has had a fresh look at every unfinished worker."""
    call("sync")


def freshen(store: Store) -> None:
    """Call before showing workers, so that a dead one never shows as running."""
    if workers.any_unfinished(store):
        sync()


def status() -> dict[str, Any]:
    connection = _connect()
    reply = connection and _exchange(connection, {"method": "status"}, _ANSWER_SECONDS)
    return reply["result"] if reply else {"pid": None}


def stop() -> None:
    """Workers go on. The supervisor's answer is to exit, which closes the connection."""
    if connection := _connect():
        _exchange(connection, {"method": "stop"}, _ANSWER_SECONDS)
