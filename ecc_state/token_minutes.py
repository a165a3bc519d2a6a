"""Tokens over time."""

import time

from ecc_state.sql import token_minutes as sql
from ecc_state.store import Store

_KEPT_MINUTES = 3 * 24 * 60


def add(store: Store, session: str, tokens: int) -> None:
    if tokens > 0:
        minute = int(time.time() // 60)
        store.execute(sql.ADD, minute=minute, session_id=session, tokens=tokens)
        store.execute(sql.FORGET, before=minute - _KEPT_MINUTES)


def of_last_day(store: Store) -> list[tuple[int, int]]:
    """The start of each minute in which any were used, in seconds, and how many."""
    return [(row["minute"] * 60, row["tokens"]) for row in store.rows(sql.SINCE, since=time.time() // 60 - 24 * 60)]
