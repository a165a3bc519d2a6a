"""Slugs: the form of a name that is safe in a branch, a folder and tmux."""

import re
import unicodedata
from collections.abc import Callable
from itertools import count

from ecc_state.errors import EccError

_MAX_BYTES = 80


def slugify(name: str, fallback: str = "") -> str:
    """ECC's slug for an ASCII name. Letters of other scripts are kept."""
    lowered = unicodedata.normalize("NFC", name.lower())
    words = "".join(char if unicodedata.category(char)[0] in "LMN" else " " for char in lowered).split()
    return "-".join(words).encode()[:_MAX_BYTES].decode(errors="ignore").rstrip("-") or fallback


def first_free(name: str, is_taken: Callable[[str], bool]) -> str:
    """`name`, or else `name-2`, `name-3` and so on."""
    candidates = (name if number == 1 else f"{name}-{number}" for number in count(1))
    return next(candidate for candidate in candidates if not is_taken(candidate))


def host_name(given: str) -> str:
    name = given.strip().lower()
    if not re.fullmatch(r"[a-z0-9][a-z0-9._-]{0,62}", name) or name in ("any", "local"):
        hint = 'use up to 63 letters, digits, dots, dashes and underscores; "any" and "local" are taken'
        raise EccError(f'"{given}" cannot be the name of a host', hint)
    return name


def name_for_task(task: str) -> str:
    words = " ".join(word for word in task[:200].split() if len(word) < 20 or word.isalpha())  # a long one may be a key
    return "-".join(slugify(words, "worker").split("-")[:4])[:32].rstrip("-")
