"""Epics as `ecc epic` shows them, with ECC's keys."""

from ecc_orch.epics.records import recorded
from ecc_state.store import Row, Store

_FROM_BLOCK = ("status", "branch", "validation", "review", "lastActionAt", "lastSyncAt")
_FROM_ITEM = ("schemaVersion", "repo", "issueNumber", "issueUrl", "issueTitle", "action", "labels")


def described(item: Row) -> Row:
    metadata = item["metadata"]
    block = metadata.get("coordination") or {}
    return {
        **{key: metadata.get(key) for key in _FROM_ITEM},
        **{key: block.get(key) for key in _FROM_BLOCK},
        "owner": item["owner"],
        "project": metadata.get("projectProjection"),
        "dependencies": block.get("dependencies") or [],
        "tasks": block.get("tasks") or [],
        "workItemId": item["id"],
    }


def recorded_epics(store: Store, repo: str) -> list[Row]:
    return [described(item) for item in recorded(store, repo) if item["status"] != "closed"]
