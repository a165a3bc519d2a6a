"""An epic is claimed on GitHub, never only in the store."""

from threading import Event

import pytest

from ecc_cli.mcp.state import ClaimWorkItem
from ecc_state import work_items
from ecc_state.errors import EccError
from ecc_state.store import Store


def test_the_command_refuses_an_epic_and_passes_over_it(empty_world):
    epic = ("--source", "github-epic", "--source-id", "12", "--priority", "critical")
    empty_world.ecc("work-items", "upsert", "big", "--title", "Big", *epic)
    empty_world.ecc("work-items", "upsert", "small", "--title", "Small")
    assert "`ecc epic claim 12`" in empty_world.refused("work-items", "claim", "big", "--owner", "me")
    assert empty_world.json("work-items", "claim", "--owner", "me")["item"]["id"] == "small"
    assert empty_world.json("work-items", "show", "big")["owner"] is None


def test_the_mcp_tool_refuses_an_epic():
    with Store.open() as store:
        work_items.upsert(store, "big", {"title": "Big", "source": "github-epic", "source_id": "12"})
    with pytest.raises(EccError, match="claimed on GitHub"):
        ClaimWorkItem(owner="me", id="big").run(Event())
