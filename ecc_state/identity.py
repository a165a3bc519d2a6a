"""The name by which other machines know this state folder."""

import os

from ecc_state.files import locked, write_atomically
from ecc_state.home import private_dir


def this_home() -> str:
    file = private_dir() / "claimant"
    with locked(file.parent):
        if not file.exists():
            write_atomically(file, os.urandom(8).hex(), durable=True)
    return file.read_text()
