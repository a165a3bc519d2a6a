"""The scheduled loop-status pass over every live worker's transcript."""

import time
from collections.abc import Callable
from pathlib import Path

from ecc_orch.agents.registry import agent_named
from ecc_orch.config import SupervisorSettings
from ecc_orch.rules.loop_health import Limits, signals
from ecc_orch.rules.observation import Health
from ecc_orch.worker_files import WorkerFiles
from ecc_state import workers
from ecc_state.clock import iso
from ecc_state.records import Attention, Worker
from ecc_state.store import Store

_ATTENTION: dict[str, Attention] = {
    "pending_bash_tool_result": "stuck",
    "pending_tool_result": "stuck",
    "schedule_wakeup_overdue": "stuck",
    "repeated_tool_calls": "loop",
}
_SLEEP_SECONDS = 60  # a pass that is later than this means that the machine slept


class HealthPass:
    def __init__(self, settings: SupervisorSettings, deliver: Callable[[Worker, Health], None]) -> None:
        self._interval = settings.health_interval_seconds
        self._limits = Limits(tool_timeout_seconds=settings.tool_timeout_seconds)
        self._deliver = deliver
        self._last_pass: float | None = None
        self._sleeps: list[tuple[float, float]] = []  # (when it woke, how long it slept)

    @property
    def finished_at(self) -> str | None:
        return iso(self._last_pass) if self._last_pass else None

    def run(self) -> None:
        now = self._waking_time(time.time())
        with Store.open() as store:
            unfinished = workers.unfinished(store)
        for worker in unfinished:
            if worker.state == "running" and worker.spec.agent and (verdict := self._examine(worker, now)):
                self._deliver(worker, verdict)
        self._last_pass = time.time()

    def _waking_time(self, now: float) -> float:
        """The clock with recent sleeps taken out, so that nobody is called stuck for them."""
        if self._last_pass and now - self._last_pass > self._interval + _SLEEP_SECONDS:
            self._sleeps.append((now, now - self._last_pass))
        self._sleeps = [(woke, slept) for woke, slept in self._sleeps if now - woke < self._limits.tool_timeout_seconds]
        return now - sum(slept for _, slept in self._sleeps)

    def _examine(self, worker: Worker, now: float) -> Health | None:
        agent = agent_named(str(worker.spec.agent))
        transcript = Path(worker.transcript) if worker.transcript else None
        if transcript is None and worker.conversation_id:
            env = WorkerFiles(worker.uid).load_environment(with_plan=True)
            transcript = agent.find_transcript(worker.conversation_id, env)
        try:
            found = signals(agent.digest(transcript), now, self._limits) if transcript else []
        except OSError:
            return None
        alarming = next((signal for signal in found if signal.type in _ATTENTION), None)
        return Health(_ATTENTION[alarming.type], alarming.describe()) if alarming else Health()
