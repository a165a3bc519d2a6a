"""What the operator does to workers, whichever way in is used. Each returns once the supervisor has acted."""

from collections.abc import Iterator

from ecc_orch import merging, messages, requests
from ecc_orch.pipelines import gates
from ecc_orch.renewal import renew_environment
from ecc_orch.rules.graph import is_due_down, is_due_to_merge
from ecc_orch.rules.merging import why_held_back
from ecc_orch.supervisor import client
from ecc_state import sessions, workers
from ecc_state.errors import EccError
from ecc_state.pipelines import Answer
from ecc_state.records import MergeOrder, Request, Worker
from ecc_state.store import Row, Store


def send(store: Store, chosen: list[Worker], text: str) -> list[str]:
    """Returns, for each, when it will get it."""
    with store.transaction():
        for worker in chosen:
            _require_not_replaced(store, worker)
        messages.send(store, chosen, text)
        renew_environment(*chosen, needed_to="send to")  # a message starts an agent that had completed
    client.sync([worker.uid for worker in chosen])
    return [f"Queued for {worker.id}{_when(worker)}" for worker in chosen]


def _require_not_replaced(store: Store, worker: Worker) -> None:
    if not worker.standing and any(later.standing for later in workers.with_id(store, worker.id)):
        raise EccError(f"cannot send to {worker.id}: a later run has replaced it", "send it again to reach that one")


def _when(worker: Worker) -> str:
    if worker.activity == "waiting":
        return "; it waits until the open dialog is answered"
    if worker.activity in ("working", "rate-limited"):
        return "; it gets it when its turn ends"
    return "" if worker.active or worker.pid or worker.state == "completed" else "; it gets it after `ecc restart`"


def request(store: Store, worker: Worker, what: Request) -> Worker:
    """Stop, restart, tear down or restore one worker. Raises if that was refused."""
    requests.ask(store, [worker], what)
    answered = requests.await_answers(store, [worker], client.sync)
    requests.require_met(answered, what)
    return answered[0]


def merge(store: Store, chosen: list[Worker], order: MergeOrder, named: list[Worker]) -> Iterator[Row]:
    """The outcome for each, as it comes. A try among those that were `named` is thereby picked."""
    merging.pick_named(store, named)
    list(requests.as_they_settle(store, chosen, lambda one: not (one.request or is_due_down(one)), client.sync))
    queued, held = merging.enqueue(store, chosen, order)
    client.freshen(store)
    settled = requests.as_they_settle(store, queued, lambda one: not (is_due_to_merge(one) or one.request), client.sync)
    yield from map(_merge_outcome, settled)
    for worker_id, reason in held.items():
        yield {"id": worker_id, "merged": False, "into": None, "reason": reason, "hint": None, "handedBack": False}


def _merge_outcome(worker: Worker) -> Row:
    refusal = worker.refusal
    obstacle = refusal.message if refusal else why_held_back(worker)
    merged = bool(worker.merged) and worker.merge_order is None and obstacle is None
    reason = obstacle or worker.reason or "it has more to do, and is merged when it completes"
    return {
        "id": worker.id,
        "merged": merged,
        "into": worker.landings[-1].into.removeprefix("refs/heads/") if merged and worker.landings else None,
        "reason": None if merged else reason,
        "hint": refusal.hint if refusal and worker.merge_order is None else None,
        "handedBack": bool(refusal and worker.merge_order),
    }


def merge_in_words(outcome: Row) -> str:
    if outcome["merged"]:
        return f"{outcome['id']}: merged" + (f" into {outcome['into']}" if outcome["into"] else "")
    verdict = "handed back to its agent" if outcome["handedBack"] else "held back"
    return f"{outcome['id']}: {verdict}: {outcome['reason']}"


def answer_gate(store: Store, gate_id: str, answer: Answer) -> Worker:
    """Raises if it was refused, or the approval is void."""
    asked = gates.answer(store, gate_id, answer)
    client.sync()
    (worker,) = requests.as_they_settle(
        store, [asked], lambda now: not (now.pipeline and now.pipeline.answer and now.active), client.sync
    )
    if worker.refusal:
        raise EccError(f"the gate stays open: {worker.refusal.message}", worker.refusal.hint)
    decisions = sessions.decisions(store, worker.session_id)
    if any(decision["id"] == gate_id and decision["status"] == "void" for decision in decisions):
        raise EccError(
            f"the approval is void: what {gate_id} showed has been edited since",
            "a new gate opens once the edit has been checked; leave the files alone until `ecc wait` returns",
        )
    return worker
