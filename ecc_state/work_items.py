"""Work items, in the shape that ECC's `work-items --json` has."""

import json
import os
from collections import Counter
from functools import lru_cache

from ecc_state.clock import now_iso
from ecc_state.errors import EccError
from ecc_state.sql import work_items as sql
from ecc_state.sql.sessions import BY_ID as SESSION_BY_ID
from ecc_state.statuses import BLOCKED_ITEM, CLOSED_ITEM, EPIC, RUNNING_ITEM
from ecc_state.store import Row, Store, as_document, camel

CLAIMED = "in-progress"
_OPTIONAL = ("source_id", "priority", "url", "owner", "repo_root", "session_id")
_COLUMNS = {camel(name): name for name in (*_OPTIONAL, "created_at", "updated_at")}


def _item(row: Row) -> Row:
    return as_document(row, ["metadata"])


def _row(store: Store, item_id: str) -> Row:
    if row := store.row(sql.BY_ID, id=item_id):
        return row
    raise EccError(f"Work item not found: {item_id}", "`ecc work-items list` shows them")


def get(store: Store, item_id: str) -> Row:
    return _item(_row(store, item_id))


def find(store: Store, item_id: str) -> Row | None:
    row = store.row(sql.BY_ID, id=item_id)
    return row and _item(row)


def with_prefix(store: Store, start: str) -> list[Row]:
    return list(map(_item, store.rows(sql.WITH_PREFIX, start=start, end=f"{start}\U0010ffff")))


def epics_claimed_here(store: Store) -> list[Row]:
    return list(map(_item, store.rows(sql.EPICS_CLAIMED_HERE)))


def mirror(store: Store, item: Row, stored: Row | None) -> tuple[Row, bool]:
    """Store an item whose truth lies elsewhere, unless it is `stored` already. Returns it, and whether it changed."""
    if stored and all(stored[key] == value for key, value in item.items()):
        return stored, False
    now = now_iso()
    item = item | {"createdAt": stored["createdAt"] if stored else now, "updatedAt": now}
    columns = {_COLUMNS.get(key, key): value for key, value in item.items()}
    store.execute(sql.UPSERT, **columns | {"metadata": json.dumps(item["metadata"])})
    return item, True


def recent(store: Store, limit: int) -> list[Row]:
    return list(map(_item, store.rows(sql.RECENT, limit=limit)))


def listing(store: Store, limit: int) -> Row:
    with store.transaction(write=False):
        return {"totalCount": store.value(sql.COUNT), "items": recent(store, limit)}


def upsert(store: Store, item_id: str | None, fields: Row) -> Row:
    """`fields` holds the columns to set, with `metadata` as JSON text. The others keep their values."""
    item_id = item_id or f"item-{os.urandom(6).hex()}"
    with store.transaction():
        now = now_iso()
        new = dict.fromkeys(_OPTIONAL) | {"source": "manual", "status": "open", "metadata": "null", "created_at": now}
        before = store.row(sql.BY_ID, id=item_id) or new
        row = before | fields | {"id": item_id, "updated_at": now}
        if not row.get("title"):
            raise EccError(f"the new work item {item_id} needs a title", "pass --title")
        if "session_id" in fields and not store.row(SESSION_BY_ID, id=fields["session_id"]):
            raise EccError(f"Session not found: {row['session_id']}", "`ecc sessions` lists them")
        if row["status"] != before["status"]:
            store.execute(sql.UNMARK_CLOSED, id=item_id)
        store.execute(sql.UPSERT, **row | {"repo_root": row["repo_root"] or os.getcwd()})
        return get(store, item_id)


def close(store: Store, item_id: str, fields: Row) -> Row:
    """It counts as closed whatever its status is called, until that status changes."""
    with store.transaction():
        _row(store, item_id)
        item = upsert(store, item_id, {"status": "done"} | fields)
        store.execute(sql.UNMARK_CLOSED, id=item_id)
        if item["status"].lower() not in CLOSED_ITEM:
            store.execute(sql.MARK_CLOSED, id=item_id, status=item["status"])
        return item


def claim(store: Store, item_id: str | None, owner: str, kind: str | None, status: str = CLAIMED) -> Row | None:
    """With no id, the unowned open item of highest priority; None if there is none."""
    with store.transaction():
        row = _row(store, item_id) if item_id else store.row(sql.NEXT_TO_CLAIM)
        if row is None:
            return None
        if store.value(sql.IS_CLOSED, id=row["id"]):
            raise EccError(f"cannot claim {row['id']}: it is closed ({row['status']})", "reopen it with `upsert`")
        if row["owner"] and row["owner"] != owner:
            raise EccError(f"cannot claim {row['id']}: {row['owner']} holds it", "`upsert --owner` hands it over")
        fields = {"owner": owner, "status": status}
        if kind:
            held = json.loads(row["metadata"])
            metadata = held if isinstance(held, dict) else {} if held is None else {"value": held}
            fields["metadata"] = json.dumps(metadata | {"assigneeKind": kind})
        return upsert(store, row["id"], fields)


@lru_cache
def lane_of(status: str) -> str:
    lanes = {"done": CLOSED_ITEM, "blocked": BLOCKED_ITEM, "running": RUNNING_ITEM}
    return next((lane for lane, statuses in lanes.items() if status.lower() in statuses), "ready")


def lanes(store: Store) -> Counter[str]:
    """How many of all the items are in each lane of the board."""
    every, by_hand = (
        Counter({row["status"]: row["count"] for row in store.rows(statement)})
        for statement in (sql.COUNT_BY_STATUS, sql.COUNT_CLOSED_BY_HAND)
    )
    found = Counter({"ready": 0, "running": 0, "blocked": 0, "done": by_hand.total()})
    for status, count in (every - by_hand).items():
        found[lane_of(status)] += count
    return found


def closed_by_hand(store: Store) -> set[str]:
    return {row["id"] for row in store.rows(sql.CLOSED_BY_HAND)}


def counts(in_lanes: Counter[str]) -> Row:
    """Blocked items are among the open ones."""
    total, done = in_lanes.total(), in_lanes["done"]
    return {"totalCount": total, "openCount": total - done, "blockedCount": in_lanes["blocked"], "closedCount": done}


def epics(store: Store, limit: int) -> Row:
    found = Counter[str]()
    for row in store.rows(sql.COUNT_EPICS):
        found[row["status"] if row["status"] in EPIC else "available"] += row["count"]
    newest = list(map(_item, store.rows(sql.RECENT_EPICS, limit=limit)))
    return {"totalCount": found.total(), **{f"{status}Count": found[status] for status in EPIC}, "recent": newest}
