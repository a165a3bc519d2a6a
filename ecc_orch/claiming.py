"""Claiming or moving a card of the board, whatever kind of item it is."""

from pathlib import Path

from ecc_orch.views.board import STATUS_OF_LANE
from ecc_state import work_items
from ecc_state.errors import EccError
from ecc_state.statuses import EPIC_SOURCE
from ecc_state.store import Row, Store


def claim(store: Store, item_id: str, owner: str | None, kind: str | None) -> Row:
    """An epic is claimed on GitHub, since that is where others look."""
    item = work_items.get(store, item_id)
    if item["source"] == EPIC_SOURCE:
        _claim_epic(store, item, owner)
    elif not (owner and owner.strip()):
        raise EccError("the owner is empty", "say who takes it")
    else:
        work_items.claim(store, item_id, owner.strip(), kind)
    return work_items.get(store, item_id)


def claim_here(store: Store, item_id: str | None, owner: str, kind: str | None, status: str) -> Row | None:
    """For callers that must not post to GitHub. With no id, the next open item that is no epic."""
    if item_id and (item := work_items.get(store, item_id))["source"] == EPIC_SOURCE:
        raise EccError(
            f"cannot claim {item_id} here: an epic is claimed on GitHub",
            f"run `ecc epic claim {item['sourceId'] or 'N'}`",
        )
    return work_items.claim(store, item_id, owner, kind, status)


def _claim_epic(store: Store, item: Row, owner: str | None) -> None:
    from ecc_orch.epics import ownership
    from ecc_orch.epics.desk import Desk
    from ecc_orch.epics.policy import load_policy
    from ecc_orch.github.access import repository
    from ecc_orch.github.client import GitHub

    facts = item["metadata"] if isinstance(item["metadata"], dict) else {}
    if not (str(item["sourceId"]).isdecimal() and facts.get("repo")):
        raise EccError(f"{item['id']} does not say which issue it is", "run `ecc epic list`")
    with GitHub(repository(str(facts["repo"])), None) as github:
        if (seen_on := (facts.get("local") or {}).get("api", github.api)) != github.api:
            raise EccError(f"{item['id']} is on {seen_on}", "start this with that GITHUB_API_URL")
        desk = Desk(store, github, load_policy(None, Path(item["repoRoot"] or ".")), owner, remembers=True)
        desk.settle(number := int(item["sourceId"]), lambda: ownership.claim(desk, number, {}))


def move(store: Store, item_id: str, lane: str) -> Row:
    if lane not in STATUS_OF_LANE:
        raise EccError(f'there is no lane "{lane}"', f"use one of: {', '.join(STATUS_OF_LANE)}")
    if work_items.get(store, item_id)["source"] == EPIC_SOURCE:
        raise EccError("an epic's status is on GitHub", "`ecc epic` changes it")
    return work_items.upsert(store, item_id, {"status": STATUS_OF_LANE[lane]})
