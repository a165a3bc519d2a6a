"""Looking at one worker. It reads small files only, so it never holds up the loop."""

import json
import logging
import time
from functools import lru_cache
from pathlib import Path

import msgspec
from msgspec.structs import replace

from ecc_orch.agents.narrator import EVENT_KEY
from ecc_orch.agents.registry import agent_named
from ecc_orch.config import SupervisorSettings
from ecc_orch.masking import Mask
from ecc_orch.missions.fields import with_result
from ecc_orch.reports import report_in_result
from ecc_orch.rules.graph import Crowd, Hold, hold_on, is_due_to_merge, mission_hold, next_to_merge
from ecc_orch.rules.observation import AgentEvent, Health, Observation, Outcome
from ecc_orch.rules.remote import Heard
from ecc_orch.rules.steps import Step
from ecc_orch.worker_files import AttemptFiles, read_record
from ecc_state import missions, workers
from ecc_state.events import last_seq
from ecc_state.records import Report, Worker
from ecc_state.store import Store

log = logging.getLogger(__name__)

_REDRAW_SECONDS = 0.7  # how long a pane may lag behind a hook


class Memory:
    """What only this supervisor knows about a worker's attempt. Losing it costs a repeated look, no more."""

    def __init__(self, attempt: int) -> None:
        self.attempt = attempt
        self.pane_opened_at: float | None = None
        self.health: Health | None = None
        self.look: AgentEvent | None = None
        self.heard_at = float("-inf")
        self.mask: Mask | None = None
        self.heard = Heard()
        self.awaits_news = False
        self.watched = False
        self.swept = False
        self.retry_at: dict[str, float] = {}  # by the step's event

    def take_health(self, health: Health) -> bool:
        known, self.health = self.health, health
        return known != health

    def take_news(self, heard: Heard) -> bool:
        self.heard, self.awaits_news = heard, False
        return True

    def take_look(self, seen: AgentEvent, taken_at: float) -> bool:
        """A look that may show the pane as it was before the last hook is worth nothing."""
        if taken_at < self.heard_at + (0 if seen.activity == "waiting" else _REDRAW_SECONDS):
            return False
        self.look = seen
        return True

    def note_done(self, step: Step) -> None:
        if step.effect == "open_pane":
            self.pane_opened_at = time.time()
        elif step.event == "swept":
            self.swept = True
        elif step.effect == "deliver":
            self.look, self.heard_at = None, time.monotonic() + _REDRAW_SECONDS


def observe(
    store: Store, worker: Worker, memory: Memory, settings: SupervisorSettings
) -> tuple[Observation, list[Path]]:
    """Also returns the hook files that were read, to be deleted once their news is recorded."""
    attempt = AttemptFiles(worker)
    runner = attempt.read_status()
    hooks = attempt.dropped_hooks() if worker.spec.adapter else []
    events = tuple(_event(worker, hook) for hook in hooks)
    if any(event.activity for event in events):
        memory.heard_at = time.monotonic()
    look, memory.look = memory.look, None
    exited = worker.active and runner and runner.exit_code is not None
    report = read_record(attempt.report, Report) or (report_in_result(worker) if exited else None)
    observation = Observation(
        runner=runner,
        pane_opened_at=memory.pane_opened_at,
        events=events,
        look=look,
        report=with_result(report, attempt.result) if worker.spec.mission and (report or exited) else report,
        outcome=_outcome(worker, runner.exit_code) if runner and exited else None,
        health=memory.health,
        hold=_hold(store, worker, settings) if worker.state == "queued" else None,
        swept=memory.swept,
        heard=memory.heard,
        turn_to_merge=is_due_to_merge(worker) and _first_to_merge(store, worker.git_dir, last_seq(store)) == worker.uid,
        limit_wait_seconds=settings.limit_wait_seconds,
    )
    return _masked(observation, worker, memory), hooks


@lru_cache(maxsize=64)
def _first_to_merge(store: Store, git_dir: str, _as_of_event: int) -> str | None:
    """Remembered, or each worker in the queue would read the whole queue."""
    first = next_to_merge(workers.to_merge(store, git_dir))
    return first.uid if first else None


def _masked(seen: Observation, worker: Worker, memory: Memory) -> Observation:
    texts = {"look": "reason", "health": "reason", "report": "summary", "outcome": "summary"}
    present = {name: record for name in texts if (record := getattr(seen, name)) and getattr(record, texts[name])}
    if not (present or seen.events):
        return seen
    mask = memory.mask = memory.mask or Mask(worker)
    records = {name: mask.field(record, texts[name]) for name, record in present.items()}
    return replace(seen, events=tuple(mask.field(event, "reason") for event in seen.events), **records)


def _outcome(worker: Worker, exit_code: int | None) -> Outcome | None:
    known = agent_named(worker.spec.adapter).exit_outcomes if worker.spec.adapter else {}
    return read_record(AttemptFiles(worker).outcome, Outcome) or known.get(exit_code or 0)


def _hold(store: Store, worker: Worker, settings: SupervisorSettings) -> Hold | None:
    capped = worker.spec.max_parallel or settings.max_workers
    crowd = Crowd(**workers.crowd(store, worker.session_id), machine_cap=settings.max_workers) if capped else Crowd()
    hold = hold_on(worker, workers.dependencies(store, worker), crowd)
    if hold or not (terms := worker.spec.mission):
        return hold
    return mission_hold(terms, missions.count_at_work(store), missions.count_ahead(store, worker, terms.priority))


def _event(worker: Worker, hook: Path) -> AgentEvent:
    try:
        payload = json.loads(hook.read_bytes())
        event = payload.get(EVENT_KEY) or agent_named(str(worker.spec.adapter)).interpret(payload, worker)
        # Agents emit half surrogate pairs, and may change a field's type; the store takes neither.
        plain = json.dumps(msgspec.to_builtins(event), ensure_ascii=False).encode(errors="replace")
        return msgspec.json.decode(plain, type=AgentEvent)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError, OSError, msgspec.DecodeError) as error:
        log.warning("%r sent a hook that was not understood: %r", worker.id, error)
        return AgentEvent()
