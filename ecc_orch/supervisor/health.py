"""The scheduled pass over every live worker's transcript: loop health, and what it has spent."""

import logging
import time
from collections.abc import Callable

from ecc_orch.agents.registry import agent_named
from ecc_orch.config import SupervisorSettings
from ecc_orch.rules.loop_health import Limits, signals
from ecc_orch.rules.observation import Health
from ecc_orch.supervisor.sleep import SleepDetector
from ecc_orch.supervisor.spending import record_spending, transcript_of
from ecc_orch.supervisor.wake import wake
from ecc_orch.worker_files import AttemptFiles
from ecc_state import workers
from ecc_state.clock import epoch, now_iso
from ecc_state.errors import EccError
from ecc_state.records import Attention, Worker
from ecc_state.store import Store

log = logging.getLogger(__name__)

_ATTENTION: dict[str, Attention] = {
    "pending_bash_tool_result": "stuck",
    "pending_tool_result": "stuck",
    "schedule_wakeup_overdue": "stuck",
    "repeated_tool_calls": "loop",
}
_PATIENT_WAITS = 8  # about an hour of refusals with no known reset


class HealthPass:
    def __init__(self, settings: SupervisorSettings, deliver: Callable[[Worker, Health], None]) -> None:
        self._limits = Limits(tool_timeout_seconds=settings.tool_timeout_seconds)
        self._deliver = deliver
        self._sleep = SleepDetector(settings.health_interval_seconds)
        self._sleeps: list[tuple[float, float]] = []  # (when it woke, how long it slept)
        self._excused_at: dict[str, float] = {}
        self.finished_at: str | None = None

    def run(self) -> None:
        now = self._waking_time()
        with Store.open() as store:
            for worker in workers.with_transcripts_or_setups(store):
                try:
                    if record_spending(store, worker) and worker.spec.max_tokens:
                        wake(worker.uid)
                    if worker.active and (verdict := self._examine(worker, now)):
                        self._deliver(worker, verdict)
                except Exception:
                    log.exception("could not examine %r", worker.id)
        self.finished_at = now_iso()

    def _waking_time(self) -> float:
        """The clock with recent sleeps taken out, so that nobody is called stuck for them."""
        now = time.time()
        if slept := self._sleep.slept():
            self._sleeps.append((now, slept))
        self._sleeps = [(woke, slept) for woke, slept in self._sleeps if now - woke < self._limits.tool_timeout_seconds]
        return now - sum(slept for _, slept in self._sleeps)

    def _examine(self, worker: Worker, now: float) -> Health | None:
        timeout, began = self._limits.tool_timeout_seconds, AttemptFiles(worker).began_at()
        if worker.limit_waits >= _PATIENT_WAITS and worker.activity == "rate-limited":
            return Health("stuck", "its model keeps refusing; ecc goes on trying")
        if worker.state == "starting" and began and now - began > timeout:
            return Health("stuck", f"its setup has run for over {timeout:g} seconds")
        if worker.activity in ("waiting", "rate-limited"):
            self._excused_at[worker.uid] = now
        if worker.state != "running" or not worker.spec.adapter or worker.activity in ("waiting", "rate-limited"):
            return Health()
        transcript = transcript_of(worker)
        if not (transcript and worker.spec.adapter and worker.conversation_id):
            return None
        try:
            digest = agent_named(worker.spec.adapter).digest(transcript, worker.conversation_id)
        except (OSError, EccError):
            return None
        # A call that was open when an earlier attempt died stays unanswered in some transcripts for ever.
        current = (s for s in signals(digest, now, self._limits) if epoch(getattr(s, "started_at", now_iso())) >= began)
        # A call that waited at a dialog has only been running since that was answered.
        kinds = ("loop",) if now - self._excused_at.get(worker.uid, 0) < timeout else ("loop", "stuck")
        alarming = next((signal for signal in current if _ATTENTION.get(signal.type) in kinds), None)
        return Health(_ATTENTION[alarming.type], alarming.describe()) if alarming else Health()
