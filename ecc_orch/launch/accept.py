"""Taking an order: check all of it, then record it in one transaction. The loop does the rest."""

import threading
from collections.abc import Callable

from msgspec.structs import replace

from ecc_orch import requests
from ecc_orch.hosts import require_extra
from ecc_orch.launch.checks import check_launch, program_seems_missing
from ecc_orch.launch.layout import lay_out, session_name
from ecc_orch.launch.order import Launched, Order
from ecc_orch.launch.repository import inspect_repository
from ecc_orch.redaction import redact_lightly
from ecc_orch.system.ports import free_ports
from ecc_orch.worker_files import WorkerFiles
from ecc_orch.worktrees import shared_pack
from ecc_orch.worktrees.ownership import delete_tree
from ecc_state import missions, sessions, workers
from ecc_state.errors import EccError
from ecc_state.records import Worker
from ecc_state.store import Store

# Names, paths and ports are checked and then taken, which two orders must not do at once.
_one_at_a_time = threading.Lock()


def preview(store: Store, order: Order, *, check: bool = True) -> list[Worker]:
    """The workers that the order would start."""
    repository = inspect_repository(order)
    session = session_name(order, repository, lambda name: sessions.get(store, name) is not None)
    existing = workers.of_session(store, session) if order.add else []
    if order.add and not (existing and existing[0].git_dir == str(repository.git_dir)):
        raise EccError(f"cannot add to {session}: this repository has no session of that name", "leave out --add")
    planned = lay_out(order, repository, session, existing)
    if check:
        if sessions.get(store, session) and not workers.of_session(store, session):
            raise EccError(f"cannot start the session {session}: one of ECC's has that name", "choose another name")
        standing = workers.standing(store)
        earlier = [worker for worker in standing if worker.session_id == session and not order.add]
        _require_replaceable(order, planned[0], earlier)
        leaving, taken = {worker.worktree for worker in earlier}, {worker.worktree for worker in standing}
        check_launch(planned, repository, _search_paths(order, planned), leaving, taken)
        if travelling := [worker for worker in planned if worker.spec.host]:
            require_extra()
            from ecc_orch.hosts.sending import require_ready

            require_ready(travelling, order.env)
    return planned


def _require_replaceable(order: Order, new: Worker, earlier: list[Worker]) -> None:
    if earlier and earlier[0].git_dir != new.git_dir:
        raise EccError(
            f"cannot start the session {new.session_id}: one of that name is up in {earlier[0].repo}",
            f"choose another name, or run `ecc down {new.session_id}`",
        )
    if earlier and not order.plan.replace_existing:
        raise EccError(
            f"cannot start the session {new.session_id}: it is already up",
            f"choose another name, pass --add, or run `ecc down {new.session_id}` first, which saves its work",
        )


def _search_paths(order: Order, planned: list[Worker]) -> dict[str, str]:
    pairs = zip(planned, order.assignments(), strict=True)
    return {worker.uid: assignment.env.get("PATH", order.env.get("PATH", "")) for worker, assignment in pairs}


def accept(store: Store, order: Order, wake: Callable[[], None]) -> Launched:
    while True:
        with _one_at_a_time:
            if repeated := workers.find(store, order.uid(1)):
                return Launched(repeated.session_id, [order.uid(n) for n in range(1, len(order.assignments()) + 1)])
            planned = preview(store, order)
            earlier = [worker for worker in workers.standing(store) if worker.session_id == planned[0].session_id]
            if order.add or not earlier:
                return _record(store, order, planned)
        requests.ask(store, earlier, "down")
        requests.require_met(requests.await_answers(store, earlier, wake), "down")


def _record(store: Store, order: Order, planned: list[Worker]) -> Launched:
    try:
        recordable = [
            _set_secrets_aside(worker, order, each.env)
            for worker, each in zip(planned, order.assignments(), strict=True)
        ]
        with store.transaction():
            for mission in order.missions.values():
                missions.add(store, mission)
            ports = free_ports(workers.ports_held(store))
            (workers.add if order.add else workers.record_launch)(
                store, [replace(w, port=next(ports)) for w in recordable]
            )
    except (EccError, OSError):
        for worker in planned:
            delete_tree(WorkerFiles(worker.uid).folder)
        raise
    shared_pack.prepare(planned)
    paths = _search_paths(order, planned)
    doubtful = [worker.uid for worker in planned if program_seems_missing(worker, paths[worker.uid])]
    return Launched(planned[0].session_id, [worker.uid for worker in planned], doubtful)


def _set_secrets_aside(worker: Worker, order: Order, plan_env: dict[str, str]) -> Worker:
    files, task = WorkerFiles(worker.uid), redact_lightly(worker.spec.task)
    files.save_environment(order.env, plan_env)
    if task != worker.spec.task:
        files.keep_task(worker.spec.task)
    return replace(worker, spec=replace(worker.spec, task=task))
