"""Putting workers in the merge queue, and picking among tries."""

from itertools import combinations

from ecc_orch.renewal import renew_environment
from ecc_orch.rules.graph import are_rivals, is_chosen, is_due_to_merge, prerequisites
from ecc_orch.rules.merging import can_be_handed_back
from ecc_orch.rules.pipeline_kinds import KINDS
from ecc_orch.rules.progress import ended_badly
from ecc_state import workers
from ecc_state.errors import EccError
from ecc_state.records import MergeOrder, Worker
from ecc_state.store import Store


def pick(store: Store, chosen: Worker) -> None:
    if chosen.spec.try_of is None:
        raise EccError(f"{chosen.id} is not one of several tries")
    if ended_badly(chosen):
        raise EccError(f"cannot pick {chosen.id}: it is {chosen.state}", "restart it, or pick another")
    with store.transaction():
        peers = workers.of_session(store, chosen.session_id)
        for other in peers:
            if are_rivals(chosen, other) and other.uid != chosen.uid and other.picked:
                if use := _use_of(other, peers):
                    raise EccError(f"cannot pick {chosen.id}: {other.id} was picked, and {use}")
                workers.change(store, other.uid, "unpicked", {"picked": False})
        workers.change(store, chosen.uid, "picked", {"picked": True})


def pick_named(store: Store, named: list[Worker]) -> None:
    """Merging one try by name picks it."""
    tries = [worker for worker in named if worker.spec.try_of is not None and worker.state == "completed"]
    for one, other in combinations(tries, 2):
        if are_rivals(one, other) and one.uid != other.uid:
            raise EccError(f"{one.id} and {other.id} are tries at one task", "name one of them")
    for worker in tries:
        pick(store, worker)


def _use_of(picked: Worker, peers: list[Worker]) -> str | None:
    if is_due_to_merge(picked) or (picked.merged and picked.landings):
        return "is merged, or being merged"
    builders = (peer for peer in peers if picked.uid in peer.spec.depends_on and peer.combined)
    return next((f"{peer.name} builds on it" for peer in builders), None)


def enqueue(store: Store, chosen: list[Worker], order: MergeOrder) -> tuple[list[Worker], dict[str, str]]:
    """Queue them with what they build on. Returns those queued, and by id why any other was not."""
    queued: dict[str, Worker] = {}
    held: dict[str, str] = {}
    with store.transaction():
        pending = [worker.uid for worker in chosen]
        while pending:
            worker = workers.get(store, pending.pop(0))
            if worker.uid in queued or _changes_nothing(worker) or _lost_to_a_rival(store, worker):
                continue
            if obstacle := _obstacle(worker, order):
                held[worker.id] = obstacle
                continue
            if order.check:
                from ecc_orch.launch.layout import shell_command  # which loads GitPython

                shell_command(worker, order.check)  # refuses a misspelt placeholder
            queued[worker.uid] = workers.change(
                store,
                worker.uid,
                "merge-queued",
                {"merge_order": order, "refusal": None}
                | (dict.fromkeys(("attention", "reason")) if worker.attention == "conflict" else {}),
            )
            pending += [other.uid for other in prerequisites(workers.dependencies(store, worker))]
        if order.hand_backs:
            renew_environment(*filter(can_be_handed_back, queued.values()), needed_to="hand a merge back to")
        renew_environment(*queued.values())  # of one that is torn down, they are deleted again afterwards
    return list(queued.values()), held


def _changes_nothing(worker: Worker) -> bool:
    """A review or a planner. A review's branch holds what it reviewed, which is not ours to land."""
    return worker.pipeline is not None and KINDS[worker.pipeline.kind].first != "research"


def _lost_to_a_rival(store: Store, worker: Worker) -> bool:
    if is_chosen(worker):
        return False
    return any(other.picked and are_rivals(worker, other) for other in workers.of_session(store, worker.session_id))


def _obstacle(worker: Worker, order: MergeOrder) -> str | None:
    if is_due_to_merge(worker) and worker.merge_order != order:
        return "it is in the merge queue already, with other options"
    if not is_chosen(worker):
        return f"it is one of several tries at {worker.spec.try_of}; see `ecc compare`, then `ecc pick`"
    if worker.pipeline and worker.state != "completed":
        return "its pipeline has not passed Gate 2"
    if worker.state != "completed":
        then = "runs its check again" if worker.spec.check else "accepts its work as it is"
        accept = f"; `ecc report` on its behalf {then}" if worker.started_at else ""
        return f"it is {worker.state}, not completed{accept}"
    if worker.tree == "purged" and (order.into or not worker.merged):
        return "`ecc gc` has dropped it; merge any commits of its own by hand"
    return None
