"""Putting workers in the merge queue, and picking among tries."""

import os

from ecc_orch.rules.graph import are_rivals, is_due_to_merge, prerequisites
from ecc_orch.system.environment import inheritable
from ecc_orch.worker_files import WorkerFiles
from ecc_state import workers
from ecc_state.errors import EccError
from ecc_state.records import MergeOrder, Worker
from ecc_state.store import Store


def pick(store: Store, chosen: Worker) -> None:
    if chosen.spec.try_of is None:
        raise EccError(f"{chosen.id} is not one of several tries")
    with store.transaction():
        for other in workers.of_session(store, chosen.session_id):
            if are_rivals(chosen, other) and other.uid != chosen.uid and other.picked:
                if other.merged and other.landings:
                    raise EccError(f"cannot pick {chosen.id}: {other.id} is merged already")
                workers.change(store, other.uid, "unpicked", {"picked": False})
        workers.change(store, chosen.uid, "picked", {"picked": True})


def enqueue(store: Store, chosen: list[Worker], order: MergeOrder) -> tuple[list[Worker], dict[str, str]]:
    """Queue them with what they build on. Returns those queued, and by id why any other was not."""
    queued: dict[str, Worker] = {}
    held: dict[str, str] = {}
    with store.transaction():
        pending = [worker.uid for worker in chosen]
        while pending:
            worker = workers.get(store, pending.pop(0))
            if worker.uid in queued or _lost_to_a_rival(store, worker):
                continue
            if obstacle := _obstacle(worker, order):
                held[worker.id] = obstacle
                continue
            if not worker.standing and worker.tree != "purged":
                WorkerFiles(worker.uid).save_environment(inheritable(os.environ), {})  # for its check; deleted after
            queued[worker.uid] = workers.change(
                store, worker.uid, "merge-queued", {"merge_order": order, "refusal": None}
            )
            pending += [other.uid for other in prerequisites(worker, workers.dependencies(store, worker))]
    return list(queued.values()), held


def _lost_to_a_rival(store: Store, worker: Worker) -> bool:
    if worker.spec.try_of is None or worker.picked:
        return False
    return any(other.picked and are_rivals(worker, other) for other in workers.of_session(store, worker.session_id))


def _obstacle(worker: Worker, order: MergeOrder) -> str | None:
    if is_due_to_merge(worker) and worker.merge_order != order:
        return "it is in the merge queue already, with other options"
    if worker.spec.try_of is not None and not worker.picked:
        return f"it is one of several tries at {worker.spec.try_of}; see `ecc compare`, then `ecc pick`"
    if worker.state != "completed":
        accept = "; `ecc report` on its behalf accepts its work as it is" if worker.started_at else ""
        return f"it is {worker.state}, not completed{accept}"
    if worker.tree == "purged" and not worker.merged:
        return f"`ecc gc` has dropped it; merge the branch {worker.branch} by hand"
    return None
