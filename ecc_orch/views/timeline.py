"""What each worker was doing when, folded from the event log as it grows."""

from ecc_state import events
from ecc_state.clock import epoch
from ecc_state.records import Worker
from ecc_state.store import Row, Store

_FIRST_EVENTS = 20_000
_MOST_CHANGES = 100
_PHASES = {"starting": "running", "interrupted": "failed"}


class Timeline:
    def __init__(self) -> None:
        self._read_to = 0
        self._facts: dict[str, Row] = {}
        self._changes: dict[str, list[tuple[float, str]]] = {}

    def of(self, store: Store, shown: list[Worker]) -> dict[str, list[tuple[float, str]]]:
        """By uid: when each phase began. A phase is a state, or `needs` while the operator is waited for."""
        for event in events.newest(store, after=self._read_to, limit=_FIRST_EVENTS):
            self._read_to = event["seq"]
            if event["worker"]:
                self._add(event)
        wanted = {worker.id for worker in shown}
        for gone in self._changes.keys() - wanted:
            del self._changes[gone], self._facts[gone]
        return {worker.uid: list(self._changes.get(worker.id, ())) for worker in shown}

    def _add(self, event: Row) -> None:
        name = event["worker"]
        if event["kind"] == "queued" or name not in self._facts:  # a new run under an old name starts afresh
            self._facts[name], self._changes[name] = {"state": "queued" if event["kind"] == "queued" else "running"}, []
        facts, changes = self._facts[name], self._changes[name]
        facts |= {key: event["detail"][key] for key in ("state", "attention") if key in event["detail"]}
        state: str = facts["state"]
        phase = _PHASES.get(state, state)
        phase = "needs" if facts.get("attention") and phase in ("queued", "running") else phase
        if not changes or changes[-1][1] != phase:
            changes.append((epoch(event["at"]), phase))
            del changes[1 : -_MOST_CHANGES + 1]
