"""Tools for status and work items. Each gives what its command gives with `--json`."""

import json
from threading import Event
from typing import Annotated, Any, Literal

from msgspec import Meta
from msgspec.structs import asdict

from ecc_cli.item_fields import checked_json, refuse_blanks
from ecc_cli.mcp.tool import Tool
from ecc_cli.stores import open_store
from ecc_orch import claiming
from ecc_orch.views.status import status
from ecc_state import work_items
from ecc_state.store import Row

Limit = Annotated[int, Meta(ge=1, le=10**9, description="How many entries to list.")]


class GetStatus(Tool):
    """Readiness, active sessions with their workers, skill runs, installs, governance events, work items and epics."""

    reads_only = True
    limit: Limit = 5

    def run(self, abandoned: Event) -> Row:
        with open_store(None, shows_workers=True) as store:
            return status(store, self.limit)


class ListWorkItems(Tool):
    """The most recently changed work items."""

    reads_only = True
    limit: Limit = 20

    def run(self, abandoned: Event) -> Row:
        with open_store(None) as store:
            return work_items.listing(store, self.limit)


class ShowWorkItem(Tool):
    """One work item."""

    reads_only = True
    id: str

    def run(self, abandoned: Event) -> Row:
        with open_store(None) as store:
            return work_items.get(store, self.id)


class UpsertWorkItem(Tool):
    """Create a work item, which needs a title, or change the given fields of one. A missing id is generated. An empty
    owner gives it up, and metadata replaces what was there."""

    id: str | None = None
    title: str | None = None
    source: str | None = None
    source_id: str | None = None
    status: str | None = None
    priority: str | None = None
    url: str | None = None
    owner: str | None = None
    repo_root: str | None = None
    session_id: str | None = None
    metadata: dict[str, Any] | None = None

    def run(self, abandoned: Event) -> Row:
        given = asdict(self)
        refuse_blanks({name: given[name] for name in ("id", "title", "source", "status", "repo_root", "session_id")})
        fields = {name: value or None for name, value in given.items() if value is not None and name != "id"}
        if self.metadata is not None:
            fields["metadata"] = checked_json(json.dumps(self.metadata))
        with open_store(None, write=True) as store:
            return work_items.upsert(store, self.id, fields)


class ClaimWorkItem(Tool):
    """Take a work item that nobody else holds. With no id, take the open one of highest priority."""

    owner: str
    id: str | None = None
    kind: Literal["agent", "human"] | None = None
    status: str = work_items.CLAIMED

    def run(self, abandoned: Event) -> Row:
        refuse_blanks({"owner": self.owner, "status": self.status, "id": self.id})
        with open_store(None, write=True) as store:
            item = claiming.claim_here(store, self.id, self.owner, self.kind, self.status)
        return {"claimed": True, "item": item} if item else {"claimed": False, "reason": "no-unassigned-open-items"}


class CloseWorkItem(Tool):
    """Close a work item. It counts as closed whatever its status is called."""

    id: str
    status: str = "done"

    def run(self, abandoned: Event) -> Row:
        refuse_blanks({"status": self.status})
        with open_store(None, write=True) as store:
            return work_items.close(store, self.id, {"status": self.status})


TOOLS: tuple[type[Tool], ...] = (GetStatus, ListWorkItems, ShowWorkItem, UpsertWorkItem, ClaimWorkItem, CloseWorkItem)
