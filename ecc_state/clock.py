"""Times are stored and shown as ECC does: UTC, ISO 8601, with milliseconds."""

import time
from datetime import UTC, datetime


def iso(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def now_iso() -> str:
    return iso(time.time())


def epoch(text: str) -> float:
    """Seconds since 1970. A time without a zone is local. Raises ValueError."""
    return datetime.fromisoformat(text).timestamp()
