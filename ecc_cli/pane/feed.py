"""One watcher of the store for all viewers. It works only while somebody is looking."""

import asyncio
import json
import time
from concurrent.futures import ThreadPoolExecutor

import msgspec

from ecc_cli.stores import brought_up_to_date, may_be_behind
from ecc_orch.output_log import output_stamp, preview
from ecc_orch.views.live import sections
from ecc_orch.views.pane_snapshot import snapshot
from ecc_orch.views.timeline import Timeline
from ecc_state import workers
from ecc_state.errors import EccError, explain
from ecc_state.records import Worker
from ecc_state.store import Row, Store

_TICK_SECONDS = 0.15
_LOOK_SECONDS = 3  # for what changes with no write to the store, such as a supervisor that has died


class Feed:
    def __init__(self) -> None:
        # Reading never waits for a writer, so the event loop does it. Looking at the world can be slow.
        self._store, self._looker = Store.open(), ThreadPoolExecutor(1)
        self._lookers_store = self._looker.submit(Store.open).result()
        self.path = self._store.path
        self._timeline = Timeline()
        self._sections: dict[str, bytes] = {}
        self._version, self._read_at, self._looked_at = -1, float("-inf"), float("-inf")
        self._snapshot: tuple[object, Row] = None, {}
        self._trouble: str | None = None
        self._chosen: dict[str, Worker] = {}  # as of the sections
        self._previews: dict[str, tuple[object, str]] = {}

    def _catch_up(self) -> None:
        brought_up_to_date(self._lookers_store, shows_workers=True)

    def _look(self) -> None:
        try:
            self._catch_up()
            self._trouble = None
        except (EccError, OSError) as error:
            self._trouble = explain(error).message
        self._looked_at = time.monotonic()

    async def look(self) -> None:
        """So that a dead worker is not shown as running."""
        await asyncio.get_running_loop().run_in_executor(self._looker, self._look)

    def sections(self) -> dict[str, bytes]:
        """Each as JSON."""
        if time.monotonic() - self._looked_at > _LOOK_SECONDS:
            self._looked_at = float("inf")
            self._looker.submit(self._look)
        return self._fresh_sections() | {"trouble": msgspec.json.encode(self._trouble)}

    def _fresh_sections(self) -> dict[str, bytes]:
        # However busy the store is, and however many are looking, this is done at most once in a tick, and
        # leaves half of one for everything else.
        age, version = time.monotonic() - self._read_at, self._store.data_version()
        if age >= (_LOOK_SECONDS if version == self._version else _TICK_SECONDS / 2):
            self._sections = {name: as_json(part) for name, part in sections(self._store, self._timeline).items()}
            self._version, self._read_at, self._chosen = version, time.monotonic(), {}
        return self._sections

    async def snapshot(self) -> Row:
        if may_be_behind(store := self._store):
            await asyncio.get_running_loop().run_in_executor(self._looker, self._catch_up)
        # With the second, since it gives how long each worker has run.
        stamp = (store.data_version(), int(time.monotonic()))
        if stamp != self._snapshot[0]:
            self._snapshot = stamp, {key: msgspec.Raw(as_json(part)) for key, part in snapshot(store).items()}
        return self._snapshot[1]

    async def output(self, uid: str) -> str:
        if (worker := self._chosen.get(uid) or workers.find(self._store, uid)) is None:
            return ""
        self._chosen[uid] = worker
        stamp, known = (output_stamp(worker), worker.state), self._previews.get(uid)
        if not known or known[0] != stamp:
            self._previews = dict(list(self._previews.items())[-50:])
            self._previews[uid] = known = (stamp, await asyncio.to_thread(preview, worker))
        return known[1]


def until_next_tick() -> float:
    """The same moment for all viewers, so that the server wakes once for them."""
    return _TICK_SECONDS - time.monotonic() % _TICK_SECONDS


def as_json(part: object) -> bytes:
    try:
        return msgspec.json.encode(part)
    except UnicodeEncodeError:  # half a surrogate pair, in JSON that a user gave
        return json.dumps(part).encode()
