"""Writing a step down."""

import logging

from ecc_orch import messages
from ecc_orch.rules.steps import Step
from ecc_state import governance, token_minutes, workers
from ecc_state.records import Worker
from ecc_state.store import Store

log = logging.getLogger(__name__)


def record(store: Store, worker: Worker, step: Step) -> Worker:
    sent = (messages.new(worker, step.sends),) if step.sends else ()
    with store.transaction():
        # Commands may have made another request, or queued a message, since the step was chosen. Those must stand.
        latest, changes = workers.get(store, worker.uid), dict(step.changes)
        if step.answers and latest.request == step.answers:
            changes = {"refusal": None} | changes | {"request": None}
        if sent or step.delivers:
            changes["inbox"] = (*(message for message in latest.inbox if message.id not in step.delivers), *sent)
        if step.decides:
            governance.decide(store, latest, *step.decides)
        # A host reports its tokens with every request, which is no event.
        recorded = workers.change(store, worker.uid, None if changes.keys() == {"usage"} else step.event, changes)
        if "usage" in changes:
            token_minutes.add(store, worker.session_id, (recorded.tokens or 0) - (latest.tokens or 0))
    for message in latest.inbox:
        if message.id not in {kept.id for kept in recorded.inbox}:
            for suffix in ("", ".typed", ".pasted"):
                messages.text_file(worker, message).with_suffix(suffix).unlink(missing_ok=True)
    if recorded.state != latest.state:
        log.info("%r is %s", worker.id, recorded.state)
    return recorded
