"""The spares that wait under the home: how many are kept, and which one a worker gets."""

import os
import shutil
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from ecc_orch.config import SpareSettings
from ecc_orch.worker_files import read_record
from ecc_orch.worktrees.ownership import delete_tree
from ecc_state.files import write_atomically
from ecc_state.home import ecc_home, private_dir

_KEEP_SECONDS = 14 * 86_400
_IN_HAND = "in-hand"  # being made, used up or deleted, so whatever a crash leaves there is rubbish

_lock = threading.Lock()


class Spare(msgspec.Struct, frozen=True):
    uid: str  # of the worker that left it
    git_dir: str
    commit: str
    recipe: str
    size: int
    kept_at: float


def _ready() -> list[Spare]:
    """Newest first."""
    found = (read_record(label, Spare) for label in (ecc_home() / "spares").glob("*/spare.json"))
    return sorted(filter(None, found), key=lambda spare: -spare.kept_at)


@contextmanager
def in_hand() -> Iterator[Path]:
    """An empty folder that is deleted afterwards, unless `add` has taken it."""
    folder = private_dir("spares", _IN_HAND, os.urandom(6).hex())
    try:
        yield folder
    finally:
        with suppress(OSError):
            delete_tree(folder)


def is_beside(*places: str | Path) -> bool:
    """Files are moved and never copied, so only on the home's own disk."""
    return len({os.stat(place).st_dev for place in (*places, ecc_home())}) == 1


def has_room(size: int, settings: SpareSettings) -> bool:
    return settings.wanted and size <= settings.budget < shutil.disk_usage(ecc_home()).free


def add(spare: Spare, folder: Path, settings: SpareSettings) -> None:
    write_atomically(folder / "spare.json", msgspec.json.encode(spare))
    folder.rename(ecc_home() / "spares" / spare.uid)
    trim(settings)


def of(git_dir: str) -> list[Spare]:
    return [spare for spare in _ready() if spare.git_dir == git_dir]


def take(candidates: Iterable[Spare], folder: Path) -> Spare | None:
    """Make the empty `folder` the first of them that nobody else has taken meanwhile."""
    for spare in candidates:
        with _lock, suppress(FileNotFoundError):
            (ecc_home() / "spares" / spare.uid).rename(folder)
            return spare
    return None


def trim(settings: SpareSettings) -> None:
    def surplus(spares: list[Spare]) -> Iterator[Spare]:
        room, kept = settings.budget, Counter[str]()
        for spare in spares:
            wanted = os.path.isdir(spare.git_dir) and time.time() - spare.kept_at < _KEEP_SECONDS
            if wanted and spare.size <= room and kept[spare.git_dir] < settings.per_repository:
                room -= spare.size
                kept[spare.git_dir] += 1
            else:
                yield spare

    if _ready():
        _drop(surplus)


def drop_all(*, dry_run: bool) -> int:
    """Returns how many there were."""
    return len(_ready()) if dry_run else _drop(iter)


def _drop(choose: Callable[[list[Spare]], Iterator[Spare]]) -> int:
    with in_hand() as rubbish, _lock:
        chosen = list(choose(_ready()))
        for spare in chosen:
            (ecc_home() / "spares" / spare.uid).rename(rubbish / spare.uid)
        return len(chosen)


def drop_leftovers() -> None:
    whole = {spare.uid for spare in _ready()}
    for folder in (ecc_home() / "spares").glob("*"):
        if folder.name not in whole:
            delete_tree(folder)
