"""A named pipe that wakes the loop. Each line is the uid of a worker to look at, or `*` for all of them."""

import os
import select
import stat
from contextlib import suppress
from pathlib import Path

from ecc_state.home import ecc_home

EVERYONE = "*"


def wake_path() -> Path:
    return ecc_home() / "wake"


def wake(uid: str = EVERYONE) -> None:
    """Only a hint. What matters is on disk already, and the next sweep or the next supervisor finds it there."""
    with suppress(OSError):
        pipe = os.open(wake_path(), os.O_WRONLY | os.O_NONBLOCK)
        try:
            os.write(pipe, f"{uid}\n".encode())
        finally:
            os.close(pipe)


class Alarm:
    """The supervisor's end of the pipe."""

    def __init__(self) -> None:
        path = wake_path()
        if not (path.exists() and stat.S_ISFIFO(path.stat().st_mode)):
            path.unlink(missing_ok=True)
            os.mkfifo(path, 0o600)
        # Open for writing too, so that the pipe never reads as closed.
        self._pipe = os.open(path, os.O_RDWR | os.O_NONBLOCK)

    def ring(self, uid: str = "") -> None:
        with suppress(BlockingIOError):
            os.write(self._pipe, f"{uid}\n".encode())

    def wait(self, timeout: float | None) -> set[str]:
        if not select.select([self._pipe], [], [], timeout)[0]:
            return set()
        return set(os.read(self._pipe, 2**20).decode(errors="replace").split())
