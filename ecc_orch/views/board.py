"""Work items as cards in lanes, with the keys of ECC's control pane."""

from ecc_state import work_items
from ecc_state.store import Row, Store

_MOST_CARDS = 100
STATUS_OF_LANE = {"ready": "open", "running": work_items.CLAIMED, "blocked": "blocked", "done": "done"}


def board(store: Store) -> Row:
    """The counts are over all items, and the cards are those changed last."""
    lanes, closed = work_items.lanes(store), work_items.closed_by_hand(store)
    counts = work_items.counts(lanes)
    cards = [card(item, item["id"] in closed) for item in work_items.recent(store, _MOST_CARDS)]
    return {"doneCount": counts.pop("closedCount"), **counts, "kanban": dict(lanes), "items": cards}


def card(item: Row, closed: bool = False) -> Row:
    facts = item["metadata"] if isinstance(item["metadata"], dict) else {}
    acceptance = facts.get("acceptance")
    return item | {
        "kanbanState": "done" if closed else work_items.lane_of(item["status"]),
        "branch": facts.get("branch") or facts.get("headRefName") or None,
        "mergeGate": facts.get("mergeGate") or facts.get("mergeGateStatus") or facts.get("mergeStateStatus") or None,
        "blocker": facts.get("blocker") or None,
        "acceptance": list(map(str, acceptance)) if isinstance(acceptance, list) else [],
        "metadata": facts,
    }
