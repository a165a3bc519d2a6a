"""All that the control pane shows, in sections that can be sent one by one."""

from ecc_orch.pipelines.gates import open_gate_of
from ecc_orch.rules.graph import is_chosen, is_due_to_merge
from ecc_orch.rules.offers import has_landed, offered
from ecc_orch.views.board import board
from ecc_orch.views.landing import conflicts
from ecc_orch.views.status import status
from ecc_orch.views.timeline import Timeline
from ecc_orch.views.workers import by_need, describe, detail_of
from ecc_state import token_minutes, workers
from ecc_state.records import Worker
from ecc_state.store import Row, Store
from ecc_state.text import shorten

_STATUS_ENTRIES = 10


def sections(store: Store, timeline: Timeline) -> Row:
    with store.transaction(write=False):
        standing = by_need(workers.standing(store))
        report = status(store, _STATUS_ENTRIES, with_snapshots=False)
        return {
            "workers": list(map(_worker, standing)),
            "conflicts": conflicts(standing),
            "timeline": timeline.of(store, standing),
            "tokens": token_minutes.of_last_day(store),
            "board": board(store),
            "status": {key: value for key, value in report.items() if key != "generatedAt"},
        }


def _worker(worker: Worker) -> Row:
    gate = open_gate_of(worker)
    return describe(worker) | {
        "uid": worker.uid,
        "position": worker.position,
        "task": shorten(worker.spec.task, 1000),
        "detail": shorten(detail_of(worker), 500),
        "needsOperator": worker.attention is not None,
        "dependsOn": worker.spec.depends_on,
        "depth": worker.spec.depth,
        "landed": has_landed(worker),
        "isMerging": is_due_to_merge(worker),
        "isRivalTry": not is_chosen(worker),
        "gate": gate and {"id": gate.id, "kind": gate.kind, "title": gate.title},
        "can": offered(worker),
    }
