"""The pane's requests about one worker, gate or work item. Each only calls what the command line calls."""

from collections.abc import Callable, Mapping
from typing import Literal

from msgspec import Struct

from ecc_cli import steering
from ecc_cli.pipelines import gate_lines
from ecc_orch import claiming
from ecc_orch.pipelines.gates import find_gate
from ecc_orch.views import excerpts
from ecc_orch.views.board import card
from ecc_orch.views.gates import gate_document
from ecc_state.pipelines import Answer
from ecc_state.store import Row, Store

Names = Mapping[str, str]  # from the path


class Given(Struct, frozen=True, rename={"kind": "as"}):
    text: str = ""
    owner: str | None = None
    kind: Literal["agent", "human"] | None = None
    lane: str = ""
    squash: bool = False


def show_task(store: Store, names: Names, _: Given) -> Row:
    return {"task": steering.worker_by_uid(store, names["uid"]).spec.task}


def show_diff(store: Store, names: Names, _: Given) -> Row:
    return {"diff": excerpts.of_worker(steering.worker_by_uid(store, names["uid"]))._asdict()}


def show_gate(store: Store, names: Names, _: Given) -> Row:
    document = gate_document(*find_gate(store, names["id"]))
    return {"lines": list(gate_lines(document | {"diff": ""}))[1:], "diff": excerpts.of_gate(document)._asdict()}


def _reply(outcomes: list[steering.Outcome]) -> Row:
    return {
        "message": "; ".join(one.text for one in outcomes if one.as_wanted),
        "setback": "; ".join(" — ".join(filter(None, (one.text, one.hint))) for one in outcomes if not one.as_wanted),
    }


def send(store: Store, names: Names, given: Given) -> Row:
    return _reply(steering.send(store, names["uid"], given.text))


def stop(store: Store, names: Names, _: Given) -> Row:
    return _reply(steering.stop(store, names["uid"]))


def restart(store: Store, names: Names, _: Given) -> Row:
    return _reply(steering.restart(store, names["uid"]))


def merge(store: Store, names: Names, given: Given) -> Row:
    return _reply(steering.merge(store, names["uid"], squash=given.squash))


def _answering(verdict: Literal["approve", "reject", "revise"]) -> Callable[[Store, Names, Given], Row]:
    def answer(store: Store, names: Names, given: Given) -> Row:
        return _reply(steering.answer(store, names["id"], Answer(verdict, given.text if verdict == "revise" else "")))

    return answer


def claim(store: Store, names: Names, given: Given) -> Row:
    item = claiming.claim(store, names["id"], given.owner, given.kind)
    return {"claimed": True, "item": card(item), "message": f"{item['owner']} has {item['title']}"}


def move(store: Store, names: Names, given: Given) -> Row:
    item = claiming.move(store, names["id"], given.lane)
    return {"moved": True, "item": card(item), "message": f"{item['title']} is now {item['status']}"}


READS = {"/api/workers/{uid}/task": show_task, "/api/workers/{uid}/diff": show_diff, "/api/gates/{id}": show_gate}
ACTIONS = {
    **{f"/api/workers/{{uid}}/{action.__name__}": action for action in (send, stop, restart, merge)},
    "/api/gates/{id}/approve": _answering("approve"),
    "/api/gates/{id}/reject": _answering("reject"),
    "/api/gates/{id}/revise": _answering("revise"),
    "/api/work-items/{id:path}/claim": claim,
    "/api/work-items/{id:path}/move": move,
}
