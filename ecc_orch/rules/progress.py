"""Questions about how far workers have come."""

from ecc_orch.rules.graph import are_rivals, is_due_down, is_due_to_merge
from ecc_state.records import Worker


def ended_badly(worker: Worker) -> bool:
    return worker.standing and worker.state in ("failed", "stopped", "interrupted")


def is_on_its_way(worker: Worker) -> bool:
    """It is about to run, and waits for no other worker and no host."""
    if worker.is_away:
        return not (worker.away.sent or worker.away.trouble)
    return (worker.state == "starting" and not worker.attention) or (
        worker.state == "queued" and not (worker.held or worker.started_at)
    )


def can_go_on_unaided(worker: Worker) -> bool:
    """By itself. One that waits for other workers goes on only if they do."""
    if (
        (worker.active and worker.pipeline and worker.pipeline.answer)
        or worker.request
        or is_due_to_merge(worker)
        or is_due_down(worker)
    ):
        return True
    about_to_be_told = worker.inbox and worker.spec.adapter and worker.activity != "waiting"
    if about_to_be_told and (worker.pid or worker.state == "completed"):
        return worker.attention not in ("stuck", "loop")
    return worker.active and worker.attention is None and worker.held is None


def anything_can_go_on(awaited: list[Worker], standing: list[Worker]) -> bool:
    waiting = [worker for worker in awaited if worker.state == "queued" and worker.held and not worker.attention]
    sessions = {worker.session_id for worker in waiting}
    involved = [*awaited, *(worker for worker in standing if worker.session_id in sessions)] if waiting else awaited
    for_machine = waiting and any(worker.state == "queued" and worker.held == "machine" for worker in involved)
    return any(map(can_go_on_unaided, [*awaited, *standing] if for_machine else involved))


def went_well(found: list[Worker]) -> bool:
    """All completed and none was held back from its merge. Once a try is picked, the others do not count."""
    picked = [worker for worker in found if worker.picked]
    counted = [w for w in found if w.picked or not any(are_rivals(w, winner) for winner in picked)]
    return all(worker.state == "completed" and worker.attention != "conflict" for worker in counted)
