"""Recording what a worker's transcripts show: tokens, cost, and the skills that it used."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from ecc_orch.agents.registry import agent_named
from ecc_orch.masking import Mask
from ecc_orch.worker_files import WorkerFiles
from ecc_state import sessions, token_minutes, workers
from ecc_state.clock import iso
from ecc_state.errors import EccError
from ecc_state.records import Spending, Worker
from ecc_state.store import Row, Store
from ecc_state.text import shorten

if TYPE_CHECKING:
    from ecc_orch.usage.tally import SkillUse


def transcript_of(worker: Worker) -> Path | None:
    if not (worker.spec.adapter and worker.conversation_id):
        return None
    if worker.transcript:
        return Path(worker.transcript)
    env = WorkerFiles(worker.uid).load_environment(with_plan=True)
    return agent_named(worker.spec.adapter).find_transcript(worker.conversation_id, env)


def transcripts_of(worker: Worker) -> dict[str, Path]:
    """Of every conversation that it has had. Those on another host stay there."""
    if worker.spec.host:
        return {}
    transcripts = {conversation: Path(spent.transcript) for conversation, spent in worker.usage.items()}
    if worker.conversation_id and (current := transcript_of(worker)):
        transcripts[worker.conversation_id] = current
    return transcripts


def record_spending(store: Store, worker: Worker) -> bool:
    """Returns whether anything changed. A conversation whose transcript has gone keeps its last figures."""
    if not worker.spec.adapter:
        return False
    from ecc_orch.usage.tally import tally

    usage, skills = dict(worker.usage), []
    for conversation, transcript in transcripts_of(worker).items():
        with suppress(OSError):
            try:
                found = tally(worker.spec.adapter, transcript, conversation)
            except EccError:
                usage[conversation] = replace(usage.get(conversation, Spending(str(transcript))), unreadable=True)
                continue
            settled = sum(use.succeeded is not None for use in found.skills)
            usage[conversation] = Spending(str(transcript), found.tokens, found.cost_usd, settled)
            skills += [use for use in found.skills if use.succeeded is not None]
    if usage == worker.usage:
        return False
    runs = [_skill_run(worker, use) for use in skills]
    with store.transaction():
        before = workers.get(store, worker.uid).tokens or 0
        after = workers.change(store, worker.uid, None, {"usage": usage}).tokens or 0
        token_minutes.add(store, worker.session_id, after - before)
        for run in runs:
            sessions.record_skill_run(store, run)
    return True


def _skill_run(worker: Worker, use: "SkillUse") -> Row:
    mask = Mask(worker)
    return {
        "id": f"{worker.uid}-{use.id}",
        "skill_id": use.skill,
        "skill_version": "unknown",
        "session_id": worker.session_id,
        "task_description": shorten(mask.text(use.task or worker.spec.task), 500),
        "outcome": "success" if use.succeeded else "failure",
        "failure_reason": use.error and mask.text(use.error),
        "tokens_used": None,
        "duration_ms": use.duration_ms,
        "user_feedback": None,
        "created_at": iso(use.at) if use.at else worker.created_at,
    }
