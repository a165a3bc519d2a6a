"""Finding the session or worker that the operator means."""

from ecc_orch.plans.names import slugify
from ecc_state import sessions, workers
from ecc_state.errors import EccError
from ecc_state.records import Worker
from ecc_state.store import Store


def find_session(store: Store, name: str) -> str | None:
    return next((candidate for candidate in (name, slugify(name)) if sessions.get(store, candidate)), None)


def session_workers(store: Store, name: str) -> list[Worker]:
    """The workers of a session's latest run, torn-down ones included."""
    if session := find_session(store, name):
        return workers.of_session(store, session)
    raise _unknown(store, "session", name)


def one_worker(store: Store, name: str) -> Worker:
    """By `SESSION/NAME`, or by a name or slug that only one worker has. Torn-down workers count last."""
    if found := _matching(store, name):
        return _only(found, name)
    # A session with a single worker leaves no doubt either.
    if session := find_session(store, name):
        return _only(workers.of_session(store, session), name)
    raise _unknown(store, "worker", name)


def select(store: Store, names: list[str]) -> list[Worker]:
    """The workers of each named session, and each named worker."""
    chosen: dict[str, Worker] = {}
    for name in names:
        matching = _matching(store, name)
        session = None if any(worker.id == name for worker in matching) else find_session(store, name)
        found = workers.of_session(store, session) if session else []
        if not any(worker.standing for worker in found) and (not found or any(w.standing for w in matching)):
            if not matching:
                raise _unknown(store, "session or worker", name)
            found = [_only(matching, name)]
        chosen |= {worker.uid: worker for worker in found}
    return list(chosen.values())


def _matching(store: Store, name: str) -> list[Worker]:
    prefix, _, rest = name.partition("/")
    if rest and (session := find_session(store, prefix)):
        runs = workers.with_id(store, f"{session}/{rest}")
        current = [worker for worker in runs if worker.current]
        by_slug = [worker for worker in workers.of_session(store, session) if worker.slug == rest]
        if found := current or runs[-1:] or by_slug:
            return found
    return workers.named(store, name) or [worker for worker in workers.standing(store) if worker.slug == name]


def _only(found: list[Worker], name: str) -> Worker:
    found = [worker for worker in found if worker.standing] or found
    if len(found) == 1:
        return found[0]
    if not found:
        raise EccError(f'the session "{name}" has no workers that ecc started')
    raise EccError(f'"{name}" could mean {len(found)} workers', f"name one: {', '.join(w.id for w in found[:8])}")


def _unknown(store: Store, what: str, name: str) -> EccError:
    from ecc_orch.documents import nearest

    close = nearest(name, {known for w in workers.standing(store) for known in (w.id, w.name, w.session_id)})
    return EccError(f'there is no {what} named "{name}"', f'did you mean "{close}"?' if close else "see `ecc ps --all`")


def saved_run(store: Store, worker: Worker, uid: str | None) -> Worker:
    """The torn-down run to restore: the one with that uid, or else the latest."""
    runs = [run for run in workers.with_id(store, worker.id) if run.tree == "removed" and uid in (None, run.uid)]
    if uid and not runs:
        raise EccError(f'{worker.id} has no saved run "{uid}"', "see `ecc restore --list`")
    return runs[-1] if runs else worker
