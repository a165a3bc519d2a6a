"""On a host: seeing one consignment through. It needs no Temporal, so snapshots go on while that is out of reach."""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from ecc_orch import messages, operations, reports
from ecc_orch.hosts.dockets import Docket, docket_file
from ecc_orch.hosts.relaying import Relay
from ecc_orch.hosts.shapes import Errand, News
from ecc_orch.hosts.snapshots import Packer, unpackable
from ecc_orch.hosts.unloading import carriage_for, launch, local_uid
from ecc_orch.landing import work
from ecc_orch.landing.snapshots import LARGEST_FILE
from ecc_orch.rules.progress import can_go_on_unaided
from ecc_orch.supervisor.wake import wake
from ecc_orch.system.git import GitError
from ecc_orch.worktrees.ownership import Worktree
from ecc_state import workers
from ecc_state.errors import CouldNotLook, EccError, explain
from ecc_state.files import write_atomically
from ecc_state.home import ecc_home
from ecc_state.records import Whereabouts, Worker
from ecc_state.store import Store
from ecc_state.text import listed, shorten

log = logging.getLogger(__name__)

_TICK_SECONDS, _RETRY_SECONDS, _OUTPUT_SECONDS = 0.1, 2, 0.5
_MOST_REMEMBERED = 2 * messages.MAX_QUEUED


class Terms(Struct, frozen=True):
    name: str
    slots: int
    ssh: str
    snapshot_seconds: float


class Carrier:
    """`news`, `errand` and `give_up` are for other threads."""

    def __init__(self, docket: Docket, terms: Terms, take_slot: Callable[[str], bool]) -> None:
        self.consignment, self._docket, self._terms, self._take_slot = docket.consignment, docket, terms, take_slot
        self.uid = local_uid(self.consignment)
        self.news = docket.result or News(host=terms.name, turn=self.consignment.turn, reason="waiting for a slot")
        self._file = docket_file(self.consignment)
        self._pushed: str | None = None
        self._relay: Relay | None = None
        self._pusher = ThreadPoolExecutor(1)  # a slow remote must not hold up its news
        self._stopping, self._unwanted, self._lock = threading.Event(), threading.Event(), threading.Lock()
        self._save()

    def _save(self) -> None:
        write_atomically(self._file, msgspec.json.encode(self._docket), durable=True)

    def give_up(self) -> None:
        """Its result has been taken, or another turn has the task."""
        self._unwanted.set()

    def errand(self, errand: Errand) -> None:
        if errand.kind == "stop":
            self._stopping.set()
            return
        with self._lock, Store.open() as store:
            if self._docket.result:
                return  # a message is then still queued at home
            if (worker := workers.find(store, self.uid)) is None:
                raise EccError("it has not started yet")
            if errand.report:
                reports.report_for(worker, errand.report)
            elif errand.id not in self._docket.messages:
                messages.send(store, [worker], errand.text, errand.id)
                self._docket.messages = [*self._docket.messages, errand.id][-_MOST_REMEMBERED:]
                self._save()
        wake(self.uid)

    def run(self) -> None:
        """Returns once it is given up and its worker is torn down, which saves all of its work on this host."""
        self._keep_trying(self._carry, until=self._unwanted)
        self._keep_trying(self._tear_down, until=threading.Event())
        self._unwanted.wait()
        self._pusher.shutdown(wait=False)
        self._file.unlink()

    def _keep_trying(self, step: Callable[[Store], None], until: threading.Event) -> None:
        while not until.is_set():
            try:
                with Store.open() as store:
                    step(store)
                return
            except (EccError, OSError) as error:
                self._note_trouble(error)
                until.wait(_RETRY_SECONDS)

    def _note_trouble(self, error: EccError | OSError) -> None:
        if not self.news.trouble:
            log.warning("%s/%s: %s", self.consignment.session, self.consignment.name, explain(error).message)
        if not self.news.final:
            self.news = replace(self.news, trouble=f"on {self._terms.name}: {shorten(explain(error).message, 1000)}")

    def _carry(self, store: Store) -> None:
        if self._docket.result or not (workers.find(store, self.uid) or self._launch()):
            return
        worker = workers.get(store, self.uid)
        relay = self._relay = self._relay or Relay(worker)
        packer, snapshot_at, output_at = Packer(Worktree(worker)), 0.0, 0.0
        pushing: Future[tuple[str, dict[str, bool]]] | None = None
        while not self._unwanted.wait(_TICK_SECONDS):
            with self._lock:
                worker = workers.get(store, self.uid)
                if self._stopping.is_set() or not (worker.active or can_go_on_unaided(worker)):
                    self._finish(store, worker, relay, packer)
                    return
                self._report(worker)
            if time.monotonic() >= output_at:
                self.news, output_at = replace(self.news, output=relay.read(worker)), time.monotonic() + _OUTPUT_SECONDS
            if pushing and pushing.done():
                self._note_push(*pushing.result())
                pushing, snapshot_at = None, time.monotonic() + self._terms.snapshot_seconds
            if worker.started_at and not pushing and time.monotonic() >= snapshot_at:
                pushing = self._pusher.submit(self._push, packer, LARGEST_FILE)

    def _launch(self) -> bool:
        while not (self._stopping.is_set() or self._unwanted.is_set() or self._take_slot(self.consignment.key)):
            time.sleep(_TICK_SECONDS)
        if self._stopping.is_set() or self._unwanted.is_set():
            self._conclude(replace(self.news, state="stopped", reason=None))
            return False
        self.news = replace(self.news, reason=None)
        try:
            launch(self.consignment)
        except (GitError, CouldNotLook):
            raise  # it keeps its slot, so that a host with no network does not take and fail every task in the queue
        except EccError as error:
            reason = f"on {self._terms.name}: {error.with_hint}"
            self._conclude(replace(self.news, state="failed", attention="failed", reason=reason))
            return False
        self.news = replace(self.news, trouble=None)
        log.info("took %s/%s", self.consignment.session, self.consignment.name)
        return True

    def _report(self, worker: Worker) -> None:
        waiting = {message.id for message in worker.inbox}
        self.news = replace(
            self.news,
            state=worker.state if worker.state != "queued" else "starting",
            activity=worker.activity,
            attention=worker.attention,
            reason="running its check" if worker.checking else worker.reason and shorten(worker.reason, 2000),
            exit_code=worker.exit_code,
            restarts=worker.restarts,
            usage={name: replace(spent, transcript="") for name, spent in worker.usage.items()},
            delivered=tuple(taken for taken in self._docket.messages if taken not in waiting),
            whereabouts=Whereabouts(self._terms.ssh, str(ecc_home()), worker.id),
        )

    def _push(self, packer: Packer, largest: int | None) -> tuple[str, dict[str, bool]]:
        snapshot, withheld = packer.pack(largest)
        if snapshot != self._pushed:
            self._pushed = None  # one that fails may still have got there
            carriage_for(self.consignment).send_back(snapshot, self.consignment.turn)
            self._pushed = snapshot
        return snapshot, withheld

    def _note_push(self, snapshot: str, withheld: dict[str, bool]) -> None:
        self.news = replace(self.news, snapshot=snapshot, withheld=tuple(withheld)[:20], trouble=None)

    def _finish(self, store: Store, worker: Worker, relay: Relay, packer: Packer) -> None:
        if worker.standing:
            worker = operations.request(store, worker, "stop")  # so that its files hold still
        self._report(worker)
        flaw = None
        if worker.tree == "ready" and worker.started_at:
            snapshot, withheld = self._pusher.submit(self._push, packer, None).result()
            self._note_push(snapshot, withheld | dict.fromkeys(unpackable(Worktree(worker)), False))
            flaw = _flaw(worker, withheld) if worker.state == "completed" else None
        elif not worker.standing:
            flaw = "it was torn down"
        report = worker.report and replace(worker.report, summary=shorten(worker.report.summary, 24_000))
        news = replace(self.news, report=report, output=relay.read(worker, final=True))
        if flaw:
            news = replace(news, state="failed", attention="failed", reason=f"on {self._terms.name}: {flaw}")
        self._conclude(news)

    def _conclude(self, news: News) -> None:
        self._docket.result = replace(news, final=True, trouble=None)
        self._save()
        self.news = self._docket.result
        log.info("%s/%s is %s", self.consignment.session, self.consignment.name, news.state)

    def _tear_down(self, store: Store) -> None:
        if (worker := workers.find(store, self.uid)) is None:
            return
        if not self._docket.result:
            log.info("%s is no longer wanted here; `ecc restore` brings its work back", worker.id)
        try:
            operations.request(store, worker, "down")
        except EccError as error:
            if workers.get(store, self.uid).active:
                raise
            log.warning("%s", error.message)
        with suppress(EccError):
            carriage_for(self.consignment).drop_copies()


def _flaw(worker: Worker, withheld: dict[str, bool]) -> str | None:
    """Why the snapshot is not all of a completed worker's work."""
    if tracked := [path for path, is_tracked in withheld.items() if is_tracked]:
        return f"its edits to {listed(tracked)} hold a secret, and stayed there"
    try:
        work.peek(Worktree(worker))
    except EccError as error:
        return error.message.replace(worker.worktree, "its worktree")
    return None
