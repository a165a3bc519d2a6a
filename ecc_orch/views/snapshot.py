"""ECC's `ecc.session.v1` snapshot."""

from collections import Counter

from ecc_state.store import Row


def snapshot(adapter: str, session: Row, workers: list[Row]) -> Row:
    return {
        "schemaVersion": "ecc.session.v1",
        "adapterId": adapter,
        "session": session,
        "workers": workers,
        "aggregates": {
            "workerCount": len(workers),
            "states": dict(Counter(worker["state"] for worker in workers)),
            "healths": dict(Counter(worker["health"] for worker in workers)),
        },
    }
