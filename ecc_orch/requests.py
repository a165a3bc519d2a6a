"""Asking for a worker to be stopped, restarted, torn down or restored.

A request is written to the store, so it is carried out even if the command that made it is killed.
"""

import time
from collections.abc import Callable, Iterator

from ecc_orch.renewal import renew_environment
from ecc_orch.rules.offers import refusal
from ecc_state import events, workers
from ecc_state.errors import EccError
from ecc_state.records import Request, Worker
from ecc_state.store import Store

VERBS: dict[Request, str] = {"stop": "stop", "restart": "restart", "down": "tear down", "restore": "restore"}
_REVIVE = "`ecc down` and then `ecc restore` bring back what git still has of it"
_POLL_SECONDS = 0.015
_NUDGE_SECONDS = 1


def ask(store: Store, chosen: list[Worker], request: Request) -> None:
    """Ask it of all of them, or of none."""
    with store.transaction():
        for worker in (workers.get(store, worker.uid) for worker in chosen):
            _require_possible(store, worker, request)
            workers.change(store, worker.uid, "requested", {"request": request, "refusal": None})
        if request == "restart":
            renew_environment(*chosen, needed_to="restart")


def _require_possible(store: Store, worker: Worker, request: Request) -> None:
    cannot = f"cannot {VERBS[request]} {worker.id}"
    if worker.request in ("down", "restore") and worker.request != request:
        raise EccError(f"{cannot}: its {worker.request} has not finished", "try again in a moment")
    if worker.tree == "purged":
        hint = None if worker.merged else f"any commits that were not merged are on the branch {worker.branch}"
        raise EccError(f"{cannot}: `ecc gc` has dropped what was saved of it", hint)
    if request == "restart" and worker.tree == "ready" and not worker.path.exists():
        raise EccError(f"{cannot}: {worker.worktree} is gone", _REVIVE)
    if request == "restore":
        if worker.standing:
            raise EccError(f"{cannot}: it is not torn down", None if worker.path.exists() else _REVIVE)
        if any(other.standing for other in workers.with_id(store, worker.id)):
            raise EccError(f"{cannot}: a later run of it is up at {worker.worktree}", "tear that one down first")
    elif request != "down" and (refused := refusal(worker, request)):
        raise refused


def changes(store: Store, nudge: Callable[[], None], timeout: float | None = None) -> Iterator[None]:
    """Yield at once, then after each change to any worker, until the timeout. `nudge` keeps a supervisor at work."""
    began = time.monotonic()
    seen, nudged = -1, began
    while True:
        if (latest := events.last_seq(store)) != seen:
            seen = latest
            yield
        now = time.monotonic()
        if timeout is not None and now - began >= timeout:
            return
        if now - nudged > _NUDGE_SECONDS:
            nudge()
            nudged = now
        time.sleep(min(_POLL_SECONDS + (now - began) / 50, 0.2))


def as_they_settle(
    store: Store,
    chosen: list[Worker],
    settled: Callable[[Worker], bool],
    nudge: Callable[[], None],
    timeout: float | None = None,
) -> Iterator[Worker]:
    waiting = [worker.uid for worker in chosen]
    for _ in changes(store, nudge, timeout):
        for worker in filter(settled, [workers.get(store, uid) for uid in waiting]):
            waiting.remove(worker.uid)
            yield worker
        if not waiting:
            return


def await_answers(store: Store, chosen: list[Worker], nudge: Callable[[], None]) -> list[Worker]:
    nudge()
    answered = as_they_settle(store, chosen, lambda worker: worker.request is None, nudge)
    return sorted(answered, key=lambda worker: (worker.created_at, worker.position))


def refusal_error(worker: Worker, request: Request) -> EccError | None:
    if worker.refusal is None:
        return None
    return EccError(f"cannot {VERBS[request]} {worker.id}: {worker.refusal.message}", worker.refusal.hint)


def require_met(answered: list[Worker], request: Request) -> None:
    for worker in answered:
        if error := refusal_error(worker, request):
            raise error
