"""Finding the session or worker that the operator means."""

from collections.abc import Callable

from ecc_orch.plans.names import slugify
from ecc_orch.worker_files import WorkerFiles
from ecc_state import sessions, workers
from ecc_state.errors import EccError
from ecc_state.records import Worker
from ecc_state.store import Store


def find_session(store: Store, name: str) -> str | None:
    """By its id or by the name that it was given. `SESSION/anything` never means another session."""
    if sessions.get(store, name):
        return name
    prefix, slash, _ = name.partition("/")
    if slash and sessions.get(store, slugify(prefix)):
        return None
    return slugify(name) if sessions.get(store, slugify(name)) else None


def one_worker(store: Store, name: str) -> Worker:
    """By `SESSION/NAME`, or by a name or slug that only one worker has. Torn-down workers count last."""
    if found := _matching(store, name):
        return _only(found, name)
    # A session with a single worker leaves no doubt either.
    if session := find_session(store, name):
        return _only(workers.of_session(store, session), name)
    raise _unknown(store, "worker", name)


def resolve(store: Store, name: str) -> Worker | list[Worker]:
    """One worker, or those of a session. A session comes first, unless it is down and the worker is not."""
    matching, session = _matching(store, name), find_session(store, name)
    members = workers.of_session(store, session) if session else []
    if members and (any(w.standing for w in members) or not any(w.standing for w in matching)):
        return members
    if not matching:
        raise _unknown(store, "session or worker", name)
    return _only(matching, name)


def select(store: Store, names: list[str], wanted: Callable[[Worker], bool] = lambda _: True) -> list[Worker]:
    """Each named worker, and those of each named session that are `wanted`."""
    chosen: dict[str, Worker] = {}
    for found in (resolve(store, name) for name in names):
        chosen |= {worker.uid: worker for worker in (filter(wanted, found) if isinstance(found, list) else [found])}
    return list(chosen.values())


def _matching(store: Store, name: str) -> list[Worker]:
    prefix, _, rest = name.partition("/")
    if rest and (session := find_session(store, prefix)):
        runs = workers.with_id(store, f"{session}/{rest}")
        current = [worker for worker in runs if worker.current]
        by_slug = [worker for worker in workers.of_session(store, session) if worker.slug == rest]
        if found := current or runs[-1:] or by_slug:
            return found
    named = workers.named(store, name)
    return [worker for worker in named if worker.name == name] or named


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


def purgeable(store: Store) -> list[Worker]:
    """Torn-down workers, with any whose purge was cut short."""
    gone = [worker for worker in workers.every(store) if not worker.standing]
    return [worker for worker in gone if worker.tree == "removed" or WorkerFiles(worker.uid).folder.exists()]
