"""The one loop: observe a worker, ask the rules, act, and record the result with its event."""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from queue import SimpleQueue
from typing import NoReturn

from msgspec.structs import replace

from ecc_orch.rules.lifecycle import Step, after_failure, next_step
from ecc_orch.rules.observation import Health
from ecc_orch.supervisor import effects
from ecc_orch.supervisor.observe import observe
from ecc_orch.supervisor.wake import EVERYONE, Alarm
from ecc_orch.worker_files import AttemptFiles, WorkerFiles
from ecc_state import workers
from ecc_state.errors import CouldNotLook, EccError, explain
from ecc_state.records import Worker
from ecc_state.store import Store

log = logging.getLogger(__name__)

_THREADS = 64
_RETRY_SECONDS = 2
_VERDICT_SECONDS = 8


class _Attempt:
    """What only this supervisor knows about a worker's attempt. Losing it costs a repeated look, no more."""

    def __init__(self, number: int) -> None:
        self.number = number
        self.pane_opened_at: float | None = None
        self.health: Health | None = None
        self.watched = False
        self.retry_at = 0.0


class Loop:
    """Only the thread that calls `run` changes a worker's state. Other threads post work to it."""

    def __init__(self) -> None:
        self._store = Store.open()
        # What is observed can be observed again, so it need not wait for the disk.
        self._store.execute("PRAGMA synchronous = NORMAL")
        self._alarm = Alarm()
        self._posted: SimpleQueue[Callable[[], None]] = SimpleQueue()
        # A pool for each kind of effect, so that a queue of slow ones never holds up another kind.
        self._pools = {effect: ThreadPoolExecutor(_THREADS) for effect in effects.EFFECTS}
        self._abandoning: dict[str, Future[None]] = {}
        self._jobs: dict[str, tuple[Step, Future[effects.Changes]]] = {}
        self._attempts: dict[str, _Attempt] = {}

    def run(self) -> NoReturn:
        self._guarded(lambda: self._reconcile_all(workers.watched(self._store)))
        while True:
            woken = self._alarm.wait()
            while not self._posted.empty():
                self._guarded(self._posted.get())
            for uid in woken:
                self._guarded(self._look_at_unfinished if uid == EVERYONE else partial(self._look_at, uid))

    def sync(self) -> None:
        """From any other thread: return once every unfinished worker has been looked at afresh."""
        looked: Future[list[Future[effects.Changes]]] = Future()

        def look() -> None:
            try:
                self._look_at_unfinished()
            finally:
                # These jobs are on workers that are already dead, and must not be shown as running.
                looked.set_result([job for step, job in self._jobs.values() if step.event in ("ended", "interrupted")])

        self._post(look)
        deadline = time.monotonic() + _VERDICT_SECONDS
        verdicts = looked.result()
        while any(job in verdicts for _, job in list(self._jobs.values())) and time.monotonic() < deadline:
            time.sleep(0.01)

    def take_health(self, worker: Worker, health: Health) -> None:
        def note() -> None:
            attempt = self._attempts.get(worker.uid)
            if attempt and attempt.number == worker.attempt and attempt.health != health:
                attempt.health = health
                self._look_at(worker.uid)

        self._post(note)

    def _post(self, work: Callable[[], None]) -> None:
        self._posted.put(work)
        self._alarm.ring()

    def _guarded(self, work: Callable[[], None]) -> None:
        """A fault with one worker, or a full disk, must not end the supervision of the rest. The sweep tries again."""
        try:
            work()
        except (EccError, OSError) as error:
            log.error("%s", explain(error).message)
        except Exception:
            log.exception("unexpected fault")

    def _look_at(self, uid: str) -> None:
        if worker := workers.find(self._store, uid):
            self._reconcile(worker)

    def _look_at_unfinished(self) -> None:
        self._reconcile_all(workers.unfinished(self._store))

    def _reconcile_all(self, found: list[Worker]) -> None:
        for worker in found:
            self._guarded(partial(self._reconcile, worker))

    def _reconcile(self, worker: Worker) -> None:
        if worker.uid in self._jobs:
            self._hurry(worker)
            return
        while True:
            attempt = self._attempt(worker)
            seen, hooks = observe(worker, attempt.pane_opened_at, attempt.health)
            step = next_step(worker, seen, time.time())
            if step and not step.effect:
                worker = self._record(worker, step)
            for hook in hooks:
                hook.unlink()
            if step is None or step.effect:
                break
        if step:
            self._begin(worker, step)
        elif not (worker.active or worker.pid):
            del self._attempts[worker.uid]
        elif seen.runner and not attempt.watched:
            attempt.watched = True
            threading.Thread(target=self._watch, args=(worker,), daemon=True).start()

    def _attempt(self, worker: Worker) -> _Attempt:
        known = self._attempts.get(worker.uid)
        if known is None or known.number != worker.attempt:
            known = self._attempts[worker.uid] = _Attempt(worker.attempt)
        return known

    def _watch(self, worker: Worker) -> None:
        """A runner that is killed outright cannot say so, but its lock falls free."""
        AttemptFiles(worker).wait_for_runner()
        self._alarm.ring(worker.uid)

    def _hurry(self, worker: Worker) -> None:
        """A stop does not wait for a checkout, which may hang for ever in a hook."""
        step, job = self._jobs[worker.uid]
        underway = worker.uid in self._abandoning and not self._abandoning[worker.uid].done()
        if step.effect == "check_out" and worker.request in ("stop", "down") and not (underway or job.cancel()):
            self._abandoning[worker.uid] = self._pools["end_processes"].submit(effects.abandon_job, worker)

    def _begin(self, worker: Worker, step: Step) -> None:
        assert step.effect
        if step.effect == "open_pane" and time.time() < self._attempt(worker).retry_at:
            return
        job = self._pools[step.effect].submit(effects.EFFECTS[step.effect], worker)
        self._jobs[worker.uid] = (step, job)
        job.add_done_callback(lambda _: self._post(partial(self._finish, worker.uid)))

    def _finish(self, uid: str) -> None:
        if abandoning := self._abandoning.pop(uid, None):  # or it would end the next job's git too
            abandoning.add_done_callback(lambda _: self._post(partial(self._finish, uid)))
            return
        step, job = self._jobs[uid]
        try:
            worker = workers.get(self._store, uid)
            if not job.cancelled():
                worker = self._record_job(worker, step, job)
        finally:
            del self._jobs[uid]
        self._reconcile(worker)

    def _record_job(self, worker: Worker, step: Step, job: Future[effects.Changes]) -> Worker:
        error = job.exception()
        if isinstance(error, CouldNotLook):
            self._attempt(worker).retry_at = time.time() + _RETRY_SECONDS
            if worker.reason == error.message:
                return worker
        if isinstance(error, EccError | OSError):
            return self._record(worker, after_failure(worker, step, explain(error), time.time()))
        if error:
            log.error("%s of %r failed", step.effect, worker.id, exc_info=error)
            return self._record(
                worker, after_failure(worker, step, EccError(f"a fault in ecc: {error!r}"), time.time())
            )
        if step.effect == "open_pane":
            self._attempt(worker).pane_opened_at = time.time()
        found = job.result()
        worker = self._record(worker, replace(step, event=found.get("state", step.event), changes=step.changes | found))
        if step.effect in effects.CHANGE_THE_TREE:
            WorkerFiles(worker.uid).busy.unlink(missing_ok=True)
        return worker

    def _record(self, worker: Worker, step: Step) -> Worker:
        with self._store.transaction():
            changes = step.changes
            # The operator may have asked for something else meanwhile, and that request must stand.
            if step.answers and workers.get(self._store, worker.uid).request == step.answers:
                changes = changes | {"request": None}
            recorded = workers.change(self._store, worker.uid, step.event, changes)
        if recorded.state != worker.state:
            log.info("%r is %s", worker.id, recorded.state)
        return recorded
