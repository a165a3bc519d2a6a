"""Writing a file so that a reader, or a crash, sees all of it or none."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

_BLOCK = 4096


def size_on_disk(size: int) -> int:
    return -(-size // _BLOCK) * _BLOCK


@contextmanager
def replacing(path: Path, *, mode: int = 0o600, durable: bool = False) -> Iterator[BinaryIO]:
    """Yield a file that takes the place of `path` if the block succeeds. `durable` also survives a power cut."""
    draft = path.with_name(f".{os.urandom(6).hex()}.tmp")
    try:
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            yield file
            if durable:
                file.flush()
                _to_disk(file.fileno())
        draft.replace(path)
        if durable:
            with _opened(path.parent) as folder, suppress(OSError):  # some file systems cannot
                _to_disk(folder)
    except OSError as error:
        if error.filename in (None, str(draft)):
            error.filename = str(path)
        raise
    finally:
        draft.unlink(missing_ok=True)


def _to_disk(handle: int) -> None:
    """On macOS `fsync` leaves it in the drive's cache. Emptying that secures what git has written before, too."""
    if full_sync := getattr(fcntl, "F_FULLFSYNC", None):
        with suppress(OSError):  # as on a network's drive
            fcntl.fcntl(handle, full_sync)
            return
    os.fsync(handle)


def write_atomically(path: Path, content: str | bytes, *, mode: int = 0o600, durable: bool = False) -> None:
    with replacing(path, mode=mode, durable=durable) as file:
        file.write(content.encode(errors="surrogateescape") if isinstance(content, str) else content)


@contextmanager
def locked(folder: str | Path) -> Iterator[None]:
    """Wait for every other process that has locked this folder."""
    with _opened(folder) as handle:
        fcntl.flock(handle, fcntl.LOCK_EX)
        yield


@contextmanager
def _opened(folder: str | Path) -> Iterator[int]:
    handle = os.open(folder, os.O_RDONLY)
    try:
        yield handle
    finally:
        os.close(handle)
