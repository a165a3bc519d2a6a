"""A repository's `.ecc.toml`: defaults for every plan launched from it. What it would run needs approval first."""

import hashlib
import json
from pathlib import Path
from typing import Any

from msgspec import Struct

from ecc_orch.documents import Spelt, convert, read_document
from ecc_state.files import write_atomically
from ecc_state.home import ecc_home, private_dir

FILE_NAME = ".ecc.toml"
# Each of these can make a program run, widen what an agent may do, or act on the repository.
_POWERFUL = (
    "agentArgs",
    "autoDown",
    "autoMerge",
    "check",
    "env",
    "launcherCommand",
    "mode",
    "permissions",
    "setup",
    "tries",
)


class RepositoryDefaults(Struct, frozen=True):
    path: Path
    keys: dict[str, Any] = {}

    def powerful(self) -> list[str]:
        """As `key = value` lines."""
        return [f"{key} = {json.dumps(self.keys[key], ensure_ascii=False)}" for key in _POWERFUL if self.keys.get(key)]

    def is_approved(self) -> bool:
        record = ecc_home() / "approved" / _digest(bytes(self.path))
        return not self.powerful() or (record.exists() and record.read_text() == self._fingerprint())

    def approve(self) -> None:
        write_atomically(private_dir("approved") / _digest(bytes(self.path)), self._fingerprint())

    def _fingerprint(self) -> str:
        return _digest("\n".join(self.powerful()).encode())


def find_defaults(folder: Path, shape: type[Struct]) -> RepositoryDefaults:
    """Those of the checkout that holds `folder`; empty if it has none."""
    folder = folder.expanduser().resolve()
    top = next((parent for parent in (folder, *folder.parents) if (parent / ".git").exists()), folder)
    path = top / FILE_NAME
    if not path.is_file():
        return RepositoryDefaults(path)
    keys = read_document(path, "repository's defaults", Spelt)
    convert(keys, shape, str(path))
    return RepositoryDefaults(path, keys)


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
