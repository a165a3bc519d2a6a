"""One watcher of the store for all viewers. It works only while somebody is looking."""

import asyncio
import json
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import msgspec

from ecc_cli.stores import brought_up_to_date
from ecc_orch.output_log import output_stamp, preview
from ecc_orch.views.live import sections
from ecc_orch.views.pane_snapshot import snapshot
from ecc_orch.views.timeline import Timeline
from ecc_state import workers
from ecc_state.errors import EccError, explain
from ecc_state.store import Row, Store

TICK_SECONDS = 0.15
_LOOK_SECONDS = 3  # for what changes with no write to the store, such as a supervisor that has died

T = TypeVar("T")


class Feed:
    def __init__(self) -> None:
        # A connection belongs to one thread. Looking at the world can be slow, so that has its own.
        self._reader, self._looker = ThreadPoolExecutor(1), ThreadPoolExecutor(1)
        self._store, self._lookers_store = (each.submit(Store.open).result() for each in (self._reader, self._looker))
        self.path = self._store.path
        self._timeline = Timeline()
        self._sections: dict[str, bytes] = {}
        self._version, self._read_at, self._looked_at = -1, float("-inf"), float("-inf")
        self._snapshot: tuple[object, Row] = None, {}
        self._trouble: str | None = None
        self._previews: dict[str, tuple[object, str]] = {}

    async def _read(self, work: Callable[[], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._reader, work)

    def _look(self) -> None:
        try:
            brought_up_to_date(self._lookers_store, shows_workers=True)
            self._trouble = None
        except (EccError, OSError) as error:
            self._trouble = explain(error).message
        self._looked_at = time.monotonic()

    async def look(self) -> None:
        """So that a dead worker is not shown as running."""
        await asyncio.get_running_loop().run_in_executor(self._looker, self._look)

    async def sections(self) -> dict[str, bytes]:
        """Each as JSON."""
        if time.monotonic() - self._looked_at > _LOOK_SECONDS:
            self._looked_at = float("inf")
            self._looker.submit(self._look)
        return await self._read(self._fresh_sections) | {"trouble": msgspec.json.encode(self._trouble)}

    def _fresh_sections(self) -> dict[str, bytes]:
        # However busy the store is, and however many are looking, this is done at most once in a tick.
        age, version = time.monotonic() - self._read_at, self._store.data_version()
        if age >= (_LOOK_SECONDS if version == self._version else TICK_SECONDS):
            self._sections = {name: as_json(part) for name, part in sections(self._store, self._timeline).items()}
            self._version, self._read_at = version, time.monotonic()
        return self._sections

    async def snapshot(self) -> Row:
        return await asyncio.get_running_loop().run_in_executor(self._looker, self._fresh_snapshot)

    def _fresh_snapshot(self) -> Row:
        store = brought_up_to_date(self._lookers_store, shows_workers=True)
        # With the second, since it gives how long each worker has run.
        stamp = (store.data_version(), store.database.total_changes, int(time.monotonic()))
        if stamp != self._snapshot[0]:
            self._snapshot = stamp, {key: msgspec.Raw(as_json(part)) for key, part in snapshot(store).items()}
        return self._snapshot[1]

    async def output(self, uid: str) -> str:
        if (worker := await self._read(lambda: workers.find(self._store, uid))) is None:
            return ""
        stamp, known = (output_stamp(worker), worker.state), self._previews.get(uid)
        if not known or known[0] != stamp:
            self._previews = dict(list(self._previews.items())[-50:])
            self._previews[uid] = known = (stamp, await asyncio.to_thread(preview, worker))
        return known[1]


def as_json(part: object) -> bytes:
    try:
        return msgspec.json.encode(part)
    except UnicodeEncodeError:  # half a surrogate pair, in JSON that a user gave
        return json.dumps(part).encode()
