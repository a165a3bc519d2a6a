"""Times are stored and shown as ECC does: UTC, ISO 8601, with milliseconds."""

import time
from datetime import UTC, datetime

LATEST_TIME = 253402214400  # the year 9999, past which a time cannot be printed


def iso(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def now_iso() -> str:
    return iso(time.time())


def epoch(text: str) -> float:
    """Seconds since 1970. A time without a zone is local. Raises ValueError."""
    return datetime.fromisoformat(text).timestamp()


def recorded_time(given: object) -> float | None:
    """From another program's ISO 8601 or milliseconds. None for anything else, and for what `iso` could not print."""
    try:
        if type(given) is str:
            at = datetime.fromisoformat(given).timestamp()
        elif type(given) is int or type(given) is float:
            at = given / 1000
        else:
            return None
    except (ValueError, OverflowError):
        return None
    return at if 0 < at < LATEST_TIME else None
