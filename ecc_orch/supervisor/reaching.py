"""Connecting to the supervisor, and starting it when there is none. It loads no library, so that it can come first."""

import contextlib
import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from ecc_orch.system.environment import for_supervisor, require_programs
from ecc_state.errors import EccError
from ecc_state.home import ecc_home, private_dir

SOCKET_NAME = "supervisor.sock"
_START_SECONDS = 30

_started_early: list[subprocess.Popen[bytes]] = []


def log_path() -> Path:
    return ecc_home() / "supervisor.log"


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


def connect() -> socket.socket | None:
    connection = socket.socket(socket.AF_UNIX)
    try:
        with _short_address() as address:
            connection.connect(address)
    except (FileNotFoundError, ConnectionRefusedError):
        connection.close()
        return None
    return connection


def _spawn() -> subprocess.Popen[bytes]:
    home = private_dir()
    with open(os.open(log_path(), os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600), "wb") as log:
        return subprocess.Popen(
            [sys.executable, "-P", "-X", "utf8", "-m", "ecc_orch.supervisor"],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            cwd=home,
            env=for_supervisor(os.environ) | {"ECC_HOME": str(home)},
            start_new_session=True,
        )


def start_early() -> None:
    """It then loads while the command does. Whatever is wrong, `start` finds and explains."""
    with contextlib.suppress(EccError, OSError):
        if connection := connect():
            connection.close()
        else:
            require_programs()  # it would keep this PATH, and refuse later launches that have a good one
            _started_early.append(_spawn())


def start() -> socket.socket:
    from ecc_orch.config import load_config

    # Here, so that what is wrong is told to the user and not to the supervisor's log.
    require_programs()
    load_config()
    deadline = time.monotonic() + _START_SECONDS
    child = _started_early.pop() if _started_early else None
    if child and child.poll() is not None:
        child = None
    while not (connection := connect()):
        if time.monotonic() > deadline or (child and (child.poll() or 0) > 0):
            raise EccError("the supervisor did not start", f"see {log_path()}, or run `ecc supervisor run`")
        # One that ends without an error was killed, or has met another that is still starting or just leaving.
        if child is None or (child.returncode is not None and child.returncode <= 0):
            child = _spawn()
        time.sleep(0.005)
    return connection
