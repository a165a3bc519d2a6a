"""Telling a rate or usage limit from Codex's other errors. Its screen and headless output give only their text."""

import re
from contextlib import suppress
from datetime import datetime

_LIMIT = re.compile(
    r"status:? (429|5\d\d)\b|hit your usage limit|rate limit (reached|exceeded)|is at capacity|high (demand|load)",
    re.IGNORECASE,
)
_RESET = re.compile(r"[Tt]ry again at (?:(\w{3} \d+)\w\w(, \d{4}) )?(\d+:\d\d [AP]M)")


def is_limit(error: str) -> bool:
    return bool(_LIMIT.search(error))


def reset_time(error: str, said_at: float) -> float | None:
    """Codex gives local time without the seconds, and without the date if that is today's."""
    if found := _RESET.search(error):
        day, year, clock = found.groups()
        date = day + year if day else datetime.fromtimestamp(said_at).strftime("%b %d, %Y")
        with suppress(ValueError, OverflowError):
            return datetime.strptime(f"{date} {clock}", "%b %d, %Y %I:%M %p").timestamp() + 60
    return None
