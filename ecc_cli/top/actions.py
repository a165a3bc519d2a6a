"""The operations behind the keys, and their outcomes in words. Each runs in a thread, with a store of its own."""

from ecc_cli.top.pages import Line, said
from ecc_orch import operations
from ecc_orch.supervisor import client
from ecc_state import workers
from ecc_state.pipelines import Answer, Gate
from ecc_state.records import MergeOrder, Worker
from ecc_state.store import Store

_ANSWERED = {"approve": "Approved", "revise": "Sent back", "reject": "Rejected"}


def send(worker: Worker, text: str) -> list[Line]:
    with Store.open() as store:
        client.freshen(store)
        return [said(told, "green") for told in operations.send(store, [workers.get(store, worker.uid)], text)]


def stop(worker: Worker) -> list[Line]:
    with Store.open() as store:
        return [said(f"{worker.id} is {operations.request(store, worker, 'stop').state}", "green")]


def restart(worker: Worker) -> list[Line]:
    with Store.open() as store:
        operations.request(store, worker, "restart")
    return [said(f"Restarted {worker.id}", "green")]


def merge(worker: Worker) -> list[Line]:
    lines = []
    with Store.open() as store:
        client.freshen(store)
        chosen = [workers.get(store, worker.uid)]
        for outcome in operations.merge(store, chosen, MergeOrder(), chosen):
            lines.append(said(operations.merge_in_words(outcome), "green" if outcome["merged"] else "yellow"))
            lines += [said(f"hint: {outcome['hint']}", "cyan")] if outcome["hint"] else []
    return lines or [said(f"{worker.id}: nothing to merge")]


def answer(gate: Gate, given: Answer) -> list[Line]:
    with Store.open() as store:
        worker = operations.answer_gate(store, gate.id, given)
    then = "goes on" if worker.active else f"is {worker.state}"
    return [said(f"{_ANSWERED[given.verdict]} {gate.id}; {worker.id} {then}", "green")]
