"""Epics and their tasks as work items."""

import os
from typing import TYPE_CHECKING

from ecc_orch.github.access import item_id
from ecc_state import sessions, work_items
from ecc_state.statuses import EPIC_SOURCE
from ecc_state.store import Row, Store

if TYPE_CHECKING:
    from ecc_orch.epics.epic import Epic
    from ecc_orch.epics.tasks import Task

_SYNCED_BY = "ecc-github-coordination"
_STATUSES = {"available": "open", "published": "done", "blocked": "blocked"}


def epic_id(repo: str, number: int) -> str:
    return item_id(repo, "epic", number)


def task_id(epic: "Epic", key: str) -> str:
    return f"{epic_id(epic.repo, epic.number)}-task-{key}"


def prerequisites(epic: "Epic", task: "Task") -> Row:
    return {"dependsOn": [task_id(epic, key) for key in task.after], "waitsFor": list(map(str, task.needs))}


def recorded(store: Store, repo: str) -> list[Row]:
    found = work_items.with_prefix(store, epic_id(repo, 0)[:-1])
    epics = [item for item in found if item["source"] == EPIC_SOURCE and str(item["sourceId"]).isdecimal()]
    return sorted(
        (item for item in epics if isinstance(item["metadata"], dict)), key=lambda item: int(item["sourceId"])
    )


def local_facts(store: Store, repo: str, number: int) -> Row:
    """What only this machine knows: whether it holds the claim, the check, and what `ecc epic run` started."""
    item = work_items.find(store, epic_id(repo, number))
    return dict(item["metadata"].get("local") or {}) if item and isinstance(item["metadata"], dict) else {}


def as_item(epic: "Epic", local: Row) -> Row:
    state, issue = epic.state, epic.issue
    status = _STATUSES.get(state.status, "in-progress")
    return {
        "id": epic_id(epic.repo, epic.number),
        "source": EPIC_SOURCE,
        "sourceId": str(epic.number),
        "title": f"Epic #{epic.number}: {issue.title}",
        "status": "closed" if issue.closed and status != "done" else status,
        "priority": "high" if state.status == "blocked" else "normal",
        "url": issue.html_url,
        "owner": None if state.status == "available" else state.owner,
        "sessionId": None,
        "metadata": {
            "schemaVersion": epic.block["schemaVersion"],
            "repo": epic.repo,
            "issueNumber": epic.number,
            "issueUrl": issue.html_url,
            "issueTitle": issue.title,
            "labels": sorted(issue.label_names),
            "coordination": epic.block,
            "projectProjection": {"enabled": False, **state.project},
            "action": epic.block["lastAction"],
            "actionAt": epic.block["lastActionAt"],
            "syncedBy": _SYNCED_BY,
            "local": local,
        },
    }


def record(store: Store, epic: "Epic", api: str, news: Row) -> None:
    with store.transaction():
        before = work_items.find(store, epic_id(epic.repo, epic.number))
        local = local_facts(store, epic.repo, epic.number) | {"api": api} | news
        session = local.get("session") if sessions.get(store, str(local.get("session"))) else None
        where = before["repoRoot"] if before and not news else os.getcwd()
        work_items.mirror(store, as_item(epic, local) | {"sessionId": session, "repoRoot": where}, before)


def children(store: Store, repo: str, number: int) -> dict[str, Row]:
    return {item["id"]: item for item in work_items.with_prefix(store, f"{epic_id(repo, number)}-task-")}


def record_tasks(store: Store, epic: "Epic", tasks: list["Task"]) -> None:
    """A claim that was made here on a task stays. A task that has left the epic is cancelled, not deleted."""
    parent = epic_id(epic.repo, epic.number)
    with store.transaction():
        before, root = children(store, epic.repo, epic.number), (work_items.find(store, parent) or {}).get("repoRoot")
        for task in tasks:
            old = before.pop(task_id(epic, task.key), None)
            known = old["metadata"] if old and isinstance(old["metadata"], dict) else {}
            kept = {key: old[key] for key in ("owner", "priority", "sessionId")} if old else {"priority": "normal"}
            changed_there = not old or known.get("done") != task.done
            item = {
                "id": task_id(epic, task.key),
                "source": f"{EPIC_SOURCE}-task",
                "sourceId": str(task.issue.number) if task.issue else None,
                "title": task.title,
                "status": old["status"] if old and not changed_there else "done" if task.done else "open",
                "url": (task.issue or epic.issue).html_url,
                "repoRoot": root or os.getcwd(),
                "metadata": known
                | {"repo": epic.repo, "epic": parent, "done": task.done, "syncedBy": _SYNCED_BY}
                | prerequisites(epic, task),
            }
            work_items.mirror(store, {"owner": None, "sessionId": None} | kept | item, old)
        for gone in before.values():
            known = gone["metadata"] if isinstance(gone["metadata"], dict) else {}
            work_items.mirror(store, gone | {"status": "cancelled", "metadata": known | {"done": None}}, gone)
