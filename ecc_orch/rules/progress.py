"""Questions about how far workers have come."""

from ecc_state.records import Worker


def ended_badly(worker: Worker) -> bool:
    return worker.standing and worker.state in ("failed", "stopped", "interrupted")


def is_on_its_way(worker: Worker) -> bool:
    """It is about to run, with nobody's help."""
    return worker.state in ("queued", "starting")


def can_go_on_unaided(worker: Worker) -> bool:
    about_to_be_told = worker.inbox and worker.spec.adapter and worker.activity != "waiting"
    if worker.request or (about_to_be_told and (worker.pid or worker.state == "completed")):
        return worker.request is not None or worker.attention not in ("stuck", "loop")
    return worker.active and worker.attention is None
