"""A conversation's condition, from what its transcript and its agent show."""

from ecc_state.statuses import LIVE, Condition


def condition_after(was: Condition, *, changed: bool, worked: bool, running: bool, cut_short: bool) -> Condition:
    """`changed`: its transcript has. `worked`: it has had a prompt or called its model since the last look."""
    if running:
        # An agent writes a line or two as it opens or closes, which undoes no `stop`.
        return "active" if worked or was in ("stale", "ended") or (was == "resumed" and changed) else was
    if worked or was in LIVE:
        return "stale" if cut_short else "ended"
    return was
