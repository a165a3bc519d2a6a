"""Where ecc keeps its state."""

import os
import sys
from pathlib import Path


def ecc_home() -> Path:
    """`$ECC_HOME`, or the user's state directory. It may not exist yet."""
    if chosen := os.environ.get("ECC_HOME"):
        return Path(os.path.expanduser(chosen)).absolute()
    if state := os.environ.get("XDG_STATE_HOME"):
        return Path(state, "ecc").absolute()
    return Path.home() / ("Library/Application Support/ecc" if sys.platform == "darwin" else ".local/state/ecc")


def ecc_store_path() -> Path:
    """Where the Node ECC keeps its store."""
    return Path.home().absolute() / ".claude/ecc/state.db"


def private_dir(*parts: str) -> Path:
    """A folder under the home, made on demand so that only the user can enter it."""
    folder = ecc_home()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    for part in parts:
        folder /= part
        folder.mkdir(mode=0o700, exist_ok=True)
    return folder


def looked_file() -> Path:
    """Its time is that of the last look for agents that were started by hand. Without it, none is looked for."""
    return ecc_home() / "looked"


def start_looking() -> None:
    if not looked_file().exists():
        (private_dir() / looked_file().name).touch(mode=0o600)
