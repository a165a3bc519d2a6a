"""What both dashboards do to a worker, and how it went, in words."""

from typing import NamedTuple

from ecc_orch import operations
from ecc_orch.rules.graph import is_due_to_merge
from ecc_orch.supervisor import client
from ecc_state import workers
from ecc_state.errors import EccError
from ecc_state.pipelines import Answer
from ecc_state.records import MergeOrder, Worker
from ecc_state.store import Store

_ANSWERED = {"approve": "Approved", "revise": "Sent back", "reject": "Rejected"}


class Outcome(NamedTuple):
    text: str
    as_wanted: bool = True
    hint: str | None = None


def worker_by_uid(store: Store, uid: str) -> Worker:
    """Not by name, so that a screen which is out of date cannot reach a later run."""
    if worker := workers.find(store, uid):
        return worker
    raise EccError("there is no such worker")


def _as_it_is_now(store: Store, uid: str) -> Worker:
    client.sync([uid])
    return worker_by_uid(store, uid)


def send(store: Store, uid: str, text: str) -> list[Outcome]:
    return list(map(Outcome, operations.send(store, [_as_it_is_now(store, uid)], text)))


def stop(store: Store, uid: str) -> list[Outcome]:
    before = worker_by_uid(store, uid)
    after = operations.request(store, before, "stop")
    if is_due_to_merge(before):
        return [
            Outcome(f"{after.id} is merged already", False) if after.merged else Outcome(f"{after.id} is not merged")
        ]
    return [Outcome(f"{after.id} is {after.state}")]


def restart(store: Store, uid: str) -> list[Outcome]:
    return [Outcome(f"Restarted {operations.request(store, worker_by_uid(store, uid), 'restart').id}")]


def merge(store: Store, uid: str, *, squash: bool = False) -> list[Outcome]:
    worker = _as_it_is_now(store, uid)
    results = operations.merge(store, [worker], MergeOrder(squash=squash), [worker])
    outcomes = [Outcome(operations.merge_in_words(result), result["merged"], result["hint"]) for result in results]
    return outcomes or [Outcome(f"{worker.id}: nothing to merge")]


def answer(store: Store, gate_id: str, given: Answer) -> list[Outcome]:
    worker = operations.answer_gate(store, gate_id, given)
    then = "goes on" if worker.active else f"is {worker.state}"
    return [Outcome(f"{_ANSWERED[given.verdict]} {gate_id}; {worker.id} {then}")]
