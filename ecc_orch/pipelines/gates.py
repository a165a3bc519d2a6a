"""Open gates, and handing in an answer."""

import os

from msgspec.structs import replace

from ecc_orch.system.environment import OWNER
from ecc_state import workers
from ecc_state.errors import EccError
from ecc_state.pipelines import Answer, Gate
from ecc_state.records import Worker
from ecc_state.store import Store

MAX_WORDS_LENGTH = 4000


def open_gate_of(worker: Worker) -> Gate | None:
    pipeline = worker.pipeline
    return (
        pipeline.gate if pipeline and pipeline.answer is None and worker.state == "queued" and worker.standing else None
    )


def open_gates(store: Store) -> list[tuple[Worker, Gate]]:
    return [(worker, gate) for worker in workers.standing(store) if (gate := open_gate_of(worker))]


def find_gate(store: Store, gate_id: str) -> tuple[Worker, Gate]:
    for worker, gate in open_gates(store):
        if gate.id == gate_id:
            return worker, gate
    raise EccError(f'there is no open gate "{gate_id}"', "`ecc gate list` shows them")


def answer(store: Store, gate_id: str, given: Answer) -> Worker:
    if os.environ.get(OWNER) or os.environ.get("ECC_WORKER"):
        raise EccError("a worker cannot answer a gate", "the operator does, from a shell of their own")
    if given.verdict == "revise" and not 0 < len(given.words.strip()) <= MAX_WORDS_LENGTH:
        raise EccError(f"say what should change, in at most {MAX_WORDS_LENGTH} characters")
    with store.transaction():
        worker, _ = find_gate(store, gate_id)
        assert worker.pipeline
        return workers.change(
            store,
            worker.uid,
            "gate-answered",
            {"pipeline": replace(worker.pipeline, answer=replace(given, id=os.urandom(4).hex())), "refusal": None},
        )
