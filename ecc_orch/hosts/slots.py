"""A host's slots. It asks Temporal for a task only while one is free."""

import asyncio
import threading
import time
from collections.abc import Callable

from temporalio.worker import (
    CustomSlotSupplier,
    SlotMarkUsedContext,
    SlotPermit,
    SlotReleaseContext,
    SlotReserveContext,
)

from ecc_state.home import private_dir

_RESERVED_SECONDS = 30
_TICK_SECONDS = 0.05


class Slots(CustomSlotSupplier):
    def __init__(self, count: int, is_at_work: Callable[[str], bool | None]) -> None:
        """`is_at_work` is None for a consignment that has not arrived."""
        self._count, self._is_at_work = count, is_at_work
        self._taken_at: dict[str, float] = {}
        self._lock = threading.RLock()
        self._asking = False
        self._drain_mark = private_dir("host") / "draining"
        self._draining = self._drain_mark.exists()

    @property
    def draining(self) -> bool:
        return self._draining

    @draining.setter
    def draining(self, wanted: bool) -> None:
        self._drain_mark.touch(0o600) if wanted else self._drain_mark.unlink(missing_ok=True)
        self._draining = wanted

    def busy(self) -> int:
        with self._lock:
            for key, at in list(self._taken_at.items()):
                at_work = self._is_at_work(key)
                if at_work:
                    self._taken_at[key] = time.monotonic()
                elif at_work is False or time.monotonic() - at > _RESERVED_SECONDS:
                    del self._taken_at[key]
            return len(self._taken_at)

    def take(self, key: str) -> bool:
        with self._lock:
            if key not in self._taken_at and self._is_free():
                self.occupy(key)
            return key in self._taken_at

    def occupy(self, key: str) -> None:
        with self._lock:
            self._taken_at[key] = time.monotonic()

    def release(self, key: str) -> None:
        with self._lock:
            self._taken_at.pop(key, None)

    def _is_free(self) -> bool:
        return not self._draining and self.busy() < self._count

    async def reserve_slot(self, ctx: SlotReserveContext) -> SlotPermit:
        while self._asking or not self._is_free():
            await asyncio.sleep(_TICK_SECONDS)
        self._asking = True
        return SlotPermit()

    def try_reserve_slot(self, ctx: SlotReserveContext) -> None:
        return None

    def mark_slot_used(self, ctx: SlotMarkUsedContext) -> None:
        pass

    def release_slot(self, ctx: SlotReleaseContext) -> None:
        self._asking = False
