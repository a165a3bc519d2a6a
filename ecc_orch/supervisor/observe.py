"""Looking at one worker. It reads small files only, so it never holds up the loop."""

import json
import logging
from pathlib import Path

import msgspec

from ecc_orch.agents.registry import agent_named
from ecc_orch.rules.observation import AgentEvent, Health, Observation, Outcome
from ecc_orch.worker_files import AttemptFiles, read_record
from ecc_state.records import Report, Worker

log = logging.getLogger(__name__)


def observe(worker: Worker, pane_opened_at: float | None, health: Health | None) -> tuple[Observation, list[Path]]:
    """Also returns the hook files that were read, to be deleted once their news is recorded."""
    attempt = AttemptFiles(worker)
    runner = attempt.read_status()
    hooks = attempt.dropped_hooks() if worker.spec.agent else []
    exited = worker.active and runner and runner.exit_code is not None
    observation = Observation(
        runner=runner,
        pane_opened_at=pane_opened_at,
        events=tuple(_event(worker, hook) for hook in hooks),
        report=read_record(attempt.report, Report) or (read_record(attempt.result, Report) if exited else None),
        outcome=read_record(attempt.outcome, Outcome) if exited else None,
        health=health,
    )
    return observation, hooks


def _event(worker: Worker, hook: Path) -> AgentEvent:
    try:
        event = agent_named(str(worker.spec.agent)).interpret(json.loads(hook.read_bytes()))
        # Agents emit half surrogate pairs, and may change a field's type; the store takes neither.
        plain = json.dumps(msgspec.to_builtins(event), ensure_ascii=False).encode(errors="replace")
        return msgspec.json.decode(plain, type=AgentEvent)
    except (ValueError, LookupError, TypeError, AttributeError, msgspec.DecodeError) as error:
        log.warning("%r sent a hook that was not understood: %r", worker.id, error)
        return AgentEvent()
