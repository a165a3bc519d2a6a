"""Whether a file is still what we wrote."""

import codecs
import hashlib
import stat
from pathlib import Path
from typing import Literal

from ecc_state.installs import Digests

Condition = Literal["intact", "missing", "changed"]

_LARGER_THAN_OURS = 2**16


def digest(content: bytes) -> str:
    """A byte-order mark or CRLF, as an editor or git may add, is no change."""
    return hashlib.sha256(content.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")).hexdigest()


def condition(path: Path, expected: str | None) -> Condition:
    """A link, a folder or a file that cannot be read counts as changed, and so is left alone."""
    try:
        found = path.lstat()
        plain = stat.S_ISREG(found.st_mode) and found.st_size < _LARGER_THAN_OURS
        return "intact" if plain and digest(path.read_bytes()) == expected else "changed"
    except (FileNotFoundError, NotADirectoryError):
        return "missing"
    except OSError:
        return "changed"


def problems(digests: Digests) -> list[dict[str, str]]:
    conditions = {path: condition(path, expected) for path, expected in digests.items()}
    return [{"path": str(path), "problem": found} for path, found in conditions.items() if found != "intact"]
