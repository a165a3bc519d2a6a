"""Rules about workers together: who may start, and whose turn it is to merge."""

from collections.abc import Iterable

from msgspec import Struct

from ecc_state.records import Attention, Held, MissionTerms, Worker


class Crowd(Struct, frozen=True):
    """How many workers are starting or running."""

    in_session: int = 0
    on_machine: int = 0
    machine_cap: int | None = None


class Hold(Struct, frozen=True):
    held: Held
    reason: str
    attention: Attention | None = None


def are_rivals(one: Worker, other: Worker) -> bool:
    """Tries at the same task, of which only one will land."""
    return one.spec.try_of is not None and (one.run, one.spec.try_of) == (other.run, other.spec.try_of)


def is_chosen(worker: Worker) -> bool:
    """It has no rivals, or it is the try that was picked."""
    return worker.spec.try_of is None or worker.picked


def prerequisites(dependencies: list[Worker]) -> list[Worker]:
    """Those whose work a worker builds on: of several tries, the one that was picked."""
    return [other for other in dependencies if is_chosen(other) or _named_alone(other, dependencies)]


def _named_alone(one_try: Worker, dependencies: list[Worker]) -> bool:
    return sum(are_rivals(one_try, other) for other in dependencies) == 1


def hold_on(worker: Worker, dependencies: list[Worker], crowd: Crowd) -> Hold | None:
    """Why a queued worker may not start yet."""
    if worker.tree != "ready" and (hold := _dependency_hold(worker, dependencies)):
        return hold
    if worker.spec.max_parallel and crowd.in_session >= worker.spec.max_parallel:
        return Hold("session", f"waiting for one of the session's {worker.spec.max_parallel} places")
    if crowd.machine_cap and not worker.spec.host and crowd.on_machine >= crowd.machine_cap:
        return Hold("machine", f"waiting for one of the machine's {crowd.machine_cap} places")
    return None


def mission_hold(terms: MissionTerms, at_work: int, ahead: int) -> Hold | None:
    """A place is kept for each that is ahead in the queue, since it may still be combining its dependencies."""
    full = at_work + ahead >= terms.places
    return Hold("machine", f"waiting for one of the missions' {terms.places} places") if full else None


def is_held_back(worker: Worker) -> bool:
    """It has completed, and its merge was tried and did not land."""
    unmerged = worker.attention == "conflict" if worker.standing else not worker.merged
    return worker.state == "completed" and not worker.merge_order and unmerged


def _dependency_hold(worker: Worker, dependencies: list[Worker]) -> Hold | None:
    needed = prerequisites(dependencies)
    unpicked = [other for other in dependencies if not any(other is one or are_rivals(other, one) for one in needed)]
    for other in needed:
        if other.attention == "dependency" or not (other.active or other.state == "completed"):
            return Hold("dependency", f"{other.name} is {'held up' if other.active else other.state}", "dependency")
        if worker.spec.mission and is_held_back(other):  # a mission is complete only once it has landed
            return Hold("dependency", f"{other.name} is not merged", "dependency")
    if unpicked and not any(other.active and other.attention != "dependency" for other in unpicked):
        return Hold("dependency", f"pick one of the tries at {unpicked[0].spec.try_of}", "dependency")
    # One that is being merged, torn down or given more to do is not at rest yet.
    unsettled = [
        other
        for other in needed
        if other.active or other.request or other.merge_order or is_due_down(other) or _reopening(other)
    ]
    names = dict.fromkeys([*(other.name for other in unsettled), *(str(other.spec.try_of) for other in unpicked)])
    return Hold("dependency", f"waiting for {', '.join(names)}") if names else None


def _reopening(worker: Worker) -> bool:
    return bool(worker.inbox and worker.spec.adapter and worker.standing)


def is_in_play(worker: Worker) -> bool:
    """Up, or torn down and being merged."""
    return worker.standing or is_due_to_merge(worker)


def is_due_to_merge(worker: Worker) -> bool:
    return bool(
        worker.merge_order
        and is_chosen(worker)
        and worker.state == "completed"
        and not (worker.request or _reopening(worker))
    )


def is_due_down(worker: Worker) -> bool:
    at_rest = (
        worker.standing and worker.state == "completed" and not (worker.merge_order or worker.attention or worker.inbox)
    )
    return worker.down_when_done and at_rest and is_chosen(worker) and bool(worker.merged or not worker.spec.auto_merge)


def next_to_merge(ordered: Iterable[Worker]) -> Worker | None:
    """Of the oldest session, so that none waits for ever. In it dependencies go first, then as in their plans."""
    due = sorted(filter(is_due_to_merge, ordered), key=lambda worker: (worker.created_at, worker.position))
    peers = (worker for worker in due if worker.session_id == due[0].session_id)
    return min(peers, key=lambda worker: worker.spec.depth, default=None)
