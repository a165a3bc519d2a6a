"""The pane's requests about one worker, gate or work item. Each only calls what the command line calls."""

from collections.abc import Callable, Mapping
from typing import Literal

from msgspec import Struct

from ecc_cli.pipelines import gate_lines
from ecc_orch import claiming, operations
from ecc_orch.pipelines.gates import find_gate
from ecc_orch.views.board import card
from ecc_orch.views.changes import diff
from ecc_orch.views.gates import gate_document
from ecc_state import workers
from ecc_state.errors import EccError
from ecc_state.pipelines import Answer
from ecc_state.records import MergeOrder, Worker
from ecc_state.store import Row, Store

MAX_DIFF_BYTES = 500_000

Names = Mapping[str, str]  # from the path


class Given(Struct, frozen=True, rename={"kind": "as"}):
    text: str = ""
    owner: str | None = None
    kind: Literal["agent", "human"] | None = None
    lane: str = ""
    squash: bool = False


def _worker(store: Store, names: Names) -> Worker:
    """By its uid, so that a page which is out of date cannot reach a later run under the same name."""
    if worker := workers.find(store, names["uid"]):
        return worker
    raise EccError("there is no such worker")


def _cut(text: str) -> Row:
    return {"diff": text[:MAX_DIFF_BYTES], "cut": len(text) > MAX_DIFF_BYTES}


def show_diff(store: Store, names: Names, _: Given) -> Row:
    return _cut(diff(_worker(store, names), "--no-color", "--stat", "--patch").decode(errors="replace"))


def show_gate(store: Store, names: Names, _: Given) -> Row:
    document = gate_document(*find_gate(store, names["id"]))
    patch = document.pop("diff", "")
    return {"lines": list(gate_lines(document))[1:], **_cut(patch)}


def send(store: Store, names: Names, given: Given) -> Row:
    return {"message": operations.send(store, [_worker(store, names)], given.text)[0]}


def stop(store: Store, names: Names, _: Given) -> Row:
    return {"message": f"Stopped {operations.request(store, _worker(store, names), 'stop').id}"}


def restart(store: Store, names: Names, _: Given) -> Row:
    return {"message": f"Restarted {operations.request(store, _worker(store, names), 'restart').id}"}


def merge(store: Store, names: Names, given: Given) -> Row:
    worker = _worker(store, names)
    outcomes = list(operations.merge(store, [worker], MergeOrder(squash=given.squash), [worker]))
    if held := next((outcome for outcome in outcomes if not outcome["merged"]), None):
        raise EccError(operations.merge_in_words(held), held["hint"])
    return {"message": "; ".join(map(operations.merge_in_words, outcomes)) or "There was nothing to merge"}


def _answering(verdict: Literal["approve", "reject", "revise"]) -> Callable[[Store, Names, Given], Row]:
    def answer(store: Store, names: Names, given: Given) -> Row:
        worker = operations.answer_gate(store, names["id"], Answer(verdict, given.text if verdict == "revise" else ""))
        return {"message": f"{worker.session_id} {'goes on' if worker.active else f'is {worker.state}'}"}

    return answer


def claim(store: Store, names: Names, given: Given) -> Row:
    item = claiming.claim(store, names["id"], given.owner, given.kind)
    return {"claimed": True, "item": card(item), "message": f"{item['owner']} has {item['title']}"}


def move(store: Store, names: Names, given: Given) -> Row:
    item = claiming.move(store, names["id"], given.lane)
    return {"moved": True, "item": card(item), "message": f"{item['title']} is now {item['status']}"}


READS = {"/api/workers/{uid}/diff": show_diff, "/api/gates/{id}": show_gate}
ACTIONS = {
    **{f"/api/workers/{{uid}}/{action.__name__}": action for action in (send, stop, restart, merge)},
    "/api/gates/{id}/approve": _answering("approve"),
    "/api/gates/{id}/reject": _answering("reject"),
    "/api/gates/{id}/revise": _answering("revise"),
    "/api/work-items/{id:path}/claim": claim,
    "/api/work-items/{id:path}/move": move,
}
