"""Letting only a few checkouts work at once, so that the first trees are ready early."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_TURN_SECONDS = 2


class Turns:
    def __init__(self, per_core: int) -> None:
        self._free = threading.Semaphore(per_core * (os.cpu_count() or 2))

    @contextmanager
    def take(self) -> Iterator[None]:
        """A slow one stops counting, and so blocks nobody."""
        self._free.acquire()
        unreleased = threading.Lock()

        def release() -> None:
            if unreleased.acquire(blocking=False):
                self._free.release()

        expiry = threading.Timer(_TURN_SECONDS, release)
        expiry.start()
        try:
            yield
        finally:
            expiry.cancel()
            release()


CHECKING_OUT = Turns(per_core=2)  # much of it is waiting, for a lock or for the disk
WRITING_FILES = Turns(per_core=1)
