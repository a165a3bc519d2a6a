"""The one loop: observe a worker, ask the rules, act, and record the result with its event."""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from queue import SimpleQueue
from typing import NoReturn

from msgspec.structs import replace

from ecc_orch.config import SupervisorSettings
from ecc_orch.masking import Mask
from ecc_orch.rules.lifecycle import after_failure, next_step, stop_in_parts
from ecc_orch.rules.observation import AgentEvent, Health
from ecc_orch.rules.remote import Heard
from ecc_orch.rules.steps import Step
from ecc_orch.rules.upkeep import next_look_at
from ecc_orch.supervisor import effects
from ecc_orch.supervisor.abroad import Listeners
from ecc_orch.supervisor.jobs import Job, Jobs
from ecc_orch.supervisor.observe import Memory, observe
from ecc_orch.supervisor.recording import record
from ecc_orch.supervisor.screens import Screens
from ecc_orch.supervisor.sleep import SleepDetector
from ecc_orch.supervisor.wake import EVERYONE, Alarm
from ecc_orch.worker_files import AttemptFiles, WorkerFiles
from ecc_state import workers
from ecc_state.errors import EccError, explain
from ecc_state.records import Worker
from ecc_state.store import Store

log = logging.getLogger(__name__)

SWEEP_SECONDS = 15
_RETRY_SECONDS = 1
_VERDICT_SECONDS = 8
_MATTERS_TO_OTHERS = frozenset(("ended_at", "merge_order", "held"))


class Loop:
    """Only the thread that calls `run` changes a worker's state. Other threads post work to it."""

    def __init__(self, settings: SupervisorSettings) -> None:
        self._settings = settings
        self._store = Store.open()
        # What is observed can be observed again, so it need not wait for the disk.
        self._store.execute("PRAGMA synchronous = NORMAL")
        self._alarm = Alarm()
        self._posted: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._jobs = Jobs(lambda uid: self._post(partial(self._finish, uid)))
        self._screens = Screens(self._take_look)
        self._listeners = Listeners(lambda worker, heard: self._tell(worker, lambda memory: memory.take_news(heard)))
        self._sleep = SleepDetector(SWEEP_SECONDS)
        self._memories: dict[str, Memory] = {}
        self._timers: dict[str, float] = {}  # by the monotonic clock, which nobody sets back
        self._unrecorded: dict[str, EccError] = {}
        self._queue_stirred = False
        self._asking = threading.Lock()
        self._next_look: Future[list[Job]] | None = None

    def run(self) -> NoReturn:
        self._guarded(lambda: self._reconcile_all(workers.watched(self._store)))
        while True:
            woken = self._alarm.wait(max(0, min(self._timers.values()) - time.monotonic()) if self._timers else None)
            if slept := self._sleep.slept():
                self._guarded(partial(self._forgive_sleep, slept))
            while not self._posted.empty():
                self._guarded(self._posted.get())
            due = {uid for uid, at in self._timers.items() if at <= time.monotonic()}
            self._timers = {uid: at for uid, at in self._timers.items() if uid not in due}
            for uid in woken | due:
                self._guarded(self._look_at_unfinished if uid == EVERYONE else partial(self._look_at, uid))
            self._guarded(self._look_at_the_queue)

    def sync(self, uids: list[str] | None = None) -> None:
        """From any other thread: return once those workers, or all unfinished ones, have been looked at afresh."""
        looked: Future[list[Job]] = Future()
        with self._asking:  # all who ask before a look at everyone begins share it, or under load they would pile up
            if uids is not None:
                self._post(partial(self._look_afresh, looked, uids))
            elif self._next_look is None:
                self._next_look = looked
                self._post(partial(self._look_afresh, looked, None))
            else:
                looked = self._next_look
        deadline = time.monotonic() + _VERDICT_SECONDS
        verdicts = looked.result()
        while self._awaits(verdicts) and time.monotonic() < deadline:
            time.sleep(0.01)

    def require_deaths_recorded(self) -> None:
        """On a full disk a command must say so, and not show the dead as running."""
        for error in list(self._unrecorded.values()):
            raise EccError(error.message, error.hint)

    def _look_afresh(self, looked: Future[list[Job]], uids: list[str] | None) -> None:
        try:
            if uids is None:
                with self._asking:
                    self._next_look = None
                self._look_at_unfinished()
            for uid in uids or ():
                self._guarded(partial(self._look_at, uid))
            self._look_at_the_queue()
        finally:
            looked.set_result([job for job in self._jobs.underway.values() if _concerns_the_dead(job)])

    def _awaits(self, verdicts: list[Job]) -> bool:
        unheard = any(memory.awaits_news for memory in list(self._memories.values()))
        return unheard or any(job in verdicts for job in list(self._jobs.underway.values()))

    def is_checking_out(self) -> bool:
        return any(job.step.effect == "check_out" for job in list(self._jobs.underway.values()))

    def take_health(self, worker: Worker, health: Health) -> None:
        self._tell(worker, lambda memory: memory.take_health(health))

    def _take_look(self, worker: Worker, seen: AgentEvent, taken_at: float) -> None:
        self._tell(worker, lambda memory: memory.take_look(seen, taken_at))

    def _tell(self, worker: Worker, is_news: Callable[[Memory], bool]) -> None:
        def note() -> None:
            memory = self._memories.get(worker.uid)
            if memory and memory.attempt == worker.attempt and is_news(memory):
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

    def _forgive_sleep(self, slept: float) -> None:
        for worker in workers.unfinished(self._store):
            if worker.deadline:
                workers.change(self._store, worker.uid, None, {"deadline": worker.deadline + slept})

    def _look_at(self, uid: str) -> None:
        if worker := workers.find(self._store, uid):
            self._reconcile(worker)

    def _look_at_unfinished(self) -> None:
        self._reconcile_all(workers.unfinished(self._store))

    def _reconcile_all(self, found: list[Worker]) -> None:
        for worker in found:
            self._guarded(partial(self._reconcile, worker))

    def _reconcile(self, worker: Worker) -> None:
        if worker.uid in self._jobs.underway:
            self._jobs.hurry(worker)
            self._note_stop(worker, self._jobs.underway[worker.uid])
            return
        heard = False
        while True:
            memory = self._memory(worker)
            seen, hooks = observe(self._store, worker, memory, self._settings)
            step = next_step(worker, seen, time.time())
            if step and not step.effect:
                worker = self._record(worker, step)
            for hook in hooks:
                hook.unlink()
            heard = heard or bool(hooks)
            if step is None or step.effect:
                break
        self._screens.follow(worker, stir=heard)
        memory.awaits_news = self._listeners.follow(worker) and memory.heard == Heard()
        if look_at := next_look_at(worker, time.time()):
            self._timers[worker.uid] = time.monotonic() + look_at - time.time()
        if seen.runner and seen.runner.alive and not memory.watched:
            memory.watched = True
            threading.Thread(target=self._watch, args=(worker,), daemon=True).start()
        if step and time.monotonic() < memory.retry_at.get(step.event, 0):
            self._timers[worker.uid] = memory.retry_at[step.event]
        elif step and not self._jobs.is_merging_beside(worker, step):
            self._jobs.begin(worker, step)
        elif not (step or worker.active or (seen.runner and seen.runner.alive)):
            del self._memories[worker.uid]

    def _note_stop(self, worker: Worker, job: Job) -> None:
        if (parts := stop_in_parts(worker, job.step)) and _program_is_gone(worker):
            self._record(worker, parts[0])
            job.step = parts[1]

    def _record(self, worker: Worker, step: Step) -> Worker:
        self._queue_stirred = (
            self._queue_stirred or not _MATTERS_TO_OTHERS.isdisjoint(step.changes) or bool(step.answers)
        )
        try:
            recorded = record(self._store, worker, step)
        except EccError as error:
            if _program_is_gone(worker):
                self._unrecorded[worker.uid] = error.about(f"{worker.id} has ended, but that cannot be recorded")
            raise
        self._unrecorded.pop(worker.uid, None)
        return recorded

    def _look_at_the_queue(self) -> None:
        """One worker's ending may let another start, or merge."""
        while self._queue_stirred:
            self._queue_stirred = False
            self._reconcile_all(workers.waiting(self._store))

    def _memory(self, worker: Worker) -> Memory:
        known = self._memories.get(worker.uid)
        if known is None or known.attempt != worker.attempt:
            known = self._memories[worker.uid] = Memory(worker.attempt)
        return known

    def _watch(self, worker: Worker) -> None:
        """A runner that is killed outright cannot say so, but its lock falls free."""
        AttemptFiles(worker).wait_for_runner()
        self._alarm.ring(worker.uid)

    def _finish(self, uid: str) -> None:
        if not self._jobs.is_over(uid):
            return
        job = self._jobs.underway[uid]
        try:
            worker = workers.get(self._store, uid)
            if not job.result.cancelled() and (step := self._outcome(worker, job)):
                worker = self._record(worker, step)
                if job.step.effect in effects.MARK_BUSY and not job.result.exception():
                    WorkerFiles(uid).busy.unlink(missing_ok=True)
        finally:
            self._jobs.end(uid)
            self._queue_stirred = self._queue_stirred or job.step.effect == "merge"
        self._reconcile(worker)

    def _outcome(self, worker: Worker, job: Job) -> Step | None:
        step, error, memory = job.step, job.result.exception(), self._memory(worker)
        if error is None:
            memory.note_done(step)
            found = job.result.result()
            return found if isinstance(found, Step) else replace(step, changes=step.changes | (found or {}))
        if not isinstance(error, EccError | OSError):
            log.error("%s of %r failed", step.effect, worker.id, exc_info=error)
            error = EccError(f"a fault in ecc: {error!r}")
        Mask(worker).clean_error(error := explain(error))
        outcome = after_failure(worker, step, error, time.time())
        if outcome is None or outcome.event == "delayed":
            memory.retry_at[step.event] = time.monotonic() + _RETRY_SECONDS * (
                3 if step.effect == "combine" or worker.is_away else 1
            )
        return outcome


def _program_is_gone(worker: Worker) -> bool:
    """Though its record still has its pid."""
    runner = AttemptFiles(worker).read_status() if worker.pid else None
    return runner is not None and (runner.exit_code is not None or not runner.alive)


def _concerns_the_dead(job: Job) -> bool:
    """Until this job is over, a worker that has died would show as running."""
    if job.step.effect in ("deliver", "announce"):
        return _program_is_gone(job.worker)
    return job.step.effect in ("examine_death", "tally") or job.step.event == "interrupted"
