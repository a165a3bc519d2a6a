"""Refresh the records of epics that are claimed here. It only reads GitHub. The supervisor runs it now and then."""

import os
import sys
from contextlib import suppress

from ecc_orch.epics import backlog, claims
from ecc_orch.epics.desk import Desk
from ecc_orch.epics.policy import load_policy
from ecc_orch.github.access import api_url
from ecc_orch.github.client import GitHub
from ecc_state import work_items
from ecc_state.errors import EccError
from ecc_state.store import Row, Store


def _refresh(store: Store, item: Row) -> None:
    with suppress(OSError):
        os.chdir(item["repoRoot"])  # for its settings
    with GitHub(item["metadata"]["repo"], None, read_only=True) as github:
        desk, number = Desk(store, github, load_policy(None), remembers=True), int(item["sourceId"])
        epic = desk.read(number)
        backlog.refresh(desk, epic)
        if not claims.standing(github, number).held_here:
            desk.record(epic, claimedHere=False)


with Store.open() as opened:
    for claimed in work_items.epics_claimed_here(opened):
        try:
            if claimed["id"] in sys.argv[1:] and claimed["metadata"]["local"]["api"] == api_url():
                _refresh(opened, claimed)
        except EccError as error:
            print(f"could not refresh {claimed['id']}: {error.message}", file=sys.stderr)
