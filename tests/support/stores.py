"""Stores in ECC's format."""

import json
import random
import sqlite3
from contextlib import closing

from ecc_state.clock import iso
from tests.support.world import PROJECT

ECC_STORE = PROJECT / "tests/samples/ecc-2.0.0-state.db"


def fill_store(path, rows):
    """Add that many work items, and as many rows again shared among sessions, skill runs and governance events."""
    pick = random.Random(1).choice

    def time(number):
        return iso(1_700_000_000 + number // 3)

    def session(n):
        state, snapshot = pick(["active", "idle", "completed", "error"]), {"workers": [{"id": "w"}] * (n % 4)}
        ended = time(n + 9) if state in ("completed", "error") else None
        return f"s{n}", "dmux-tmux", "claude", state, "/r", time(n) if n % 17 else None, ended, json.dumps(snapshot)

    def skill_run(n):
        return f"r{n}", "tdd", "1", f"s{n}", "Task", pick(["success", "Failed", "?"]), None, 5, 9, None, time(n)

    def event(n):
        return f"g{n}", f"s{n}", "approval_requested", "{}", pick([None, time(n)]), None, time(n)

    def item(n):
        status, metadata = pick(["open", "Blocked", "DONE", "merged", "needs-review"]), '{"labels":["api"]}'
        return (
            f"w{n}",
            "linear",
            f"E-{n}",
            f"Item {n}",
            status,
            "high",
            None,
            None,
            "/r",
            None,
            metadata,
            time(0),
            time(n),
        )

    tables = {"sessions": session, "skill_runs": skill_run, "governance_events": event, "work_items": item}
    with closing(sqlite3.connect(path)) as database, database:
        for table, make in tables.items():
            marks = ",".join("?" * len(make(0)))
            database.executemany(
                f"INSERT INTO {table} VALUES ({marks})", map(make, range(rows if make is item else rows // 3))
            )
