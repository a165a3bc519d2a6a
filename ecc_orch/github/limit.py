"""GitHub's rate limit, noted where commands that never use the network can see it."""

import time
from contextlib import suppress

from ecc_state.files import write_atomically
from ecc_state.home import ecc_home, private_dir

_FILE = "github-limited-until"


def limited_until() -> float | None:
    with suppress(OSError, ValueError):
        until = float((ecc_home() / _FILE).read_text())
        return until if until > time.time() else None
    return None


def note_limit(until: float | None) -> None:
    if until:
        write_atomically(private_dir() / _FILE, str(until))
    else:
        (ecc_home() / _FILE).unlink(missing_ok=True)
