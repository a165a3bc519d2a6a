"""Keeping one view of the chosen worker up to date."""

import threading
import time
from collections.abc import Callable
from functools import partial

from ecc_cli.top.background import attempt
from ecc_cli.top.pages import Line, error_page
from ecc_orch.output_log import output_stamp
from ecc_state.errors import EccError
from ecc_state.records import Worker

_RETRY_SECONDS = 5


class Follower:
    """Reads again only when the worker has printed or its record has changed, and at most once in `seconds`."""

    def __init__(self, read: Callable[[Worker], list[Line]], seconds: float) -> None:
        self._read, self._seconds = read, seconds
        self._worker: Worker | None = None
        self._turned = threading.Event()

    def follow(self, worker: Worker | None, *, afresh: bool) -> None:
        self._worker = worker
        if afresh:
            self._turned.set()

    def run(self, show: Callable[[Worker, list[Line]], None]) -> None:
        seen: object = None
        retry_at = float("inf")
        while True:
            if self._turned.wait(self._seconds if self._worker else None) or time.monotonic() > retry_at:
                self._turned.clear()
                seen, retry_at = None, float("inf")
            worker = self._worker
            if worker and (now := (worker, attempt(partial(output_stamp, worker)))) != seen:
                seen = now
                page = attempt(partial(self._read, worker))
                if isinstance(page, EccError):
                    page, retry_at = error_page(page), time.monotonic() + _RETRY_SECONDS
                show(worker, page)
