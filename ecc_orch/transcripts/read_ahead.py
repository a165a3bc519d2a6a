"""Spreading the first reading of large transcripts over several cores."""

import os
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from ecc_orch.transcripts.reader import Reader

MAX_PROCESSES = 3  # each adds about 15 MB
BYTES_WORTH_A_PROCESS = 16 * 1024 * 1024


def read_ahead(reader: Reader[Any], paths: Sequence[Path]) -> None:
    """Leave bookmarks that make `reader.read` quick. A failure only leaves the work, and the error, to that."""
    side_by_side(*(partial(_read_all, reader, share) for share in _shares(reader, paths)))


def side_by_side(own: Callable[[], object], *others: Callable[[], object]) -> None:
    """For readings that leave bookmarks. The others are left undone in a process with threads, which cannot fork."""
    children = []
    for other in others if threading.active_count() == 1 else ():
        with suppress(OSError):
            if (pid := os.fork()) == 0:
                try:
                    other()
                finally:
                    os._exit(0)
            children.append(pid)
    try:
        own()
    finally:
        for pid in children:
            with suppress(ChildProcessError):
                os.waitpid(pid, 0)


def _shares(reader: Reader[Any], paths: Sequence[Path]) -> list[list[Path]]:
    unread = {}
    for path in paths:
        with suppress(OSError):
            if size := reader.unread_bytes(path):
                unread[path] = size
    count = min(MAX_PROCESSES, os.cpu_count() or 1, len(unread), sum(unread.values()) // BYTES_WORTH_A_PROCESS)
    if count < 2:
        return [[]]
    shares: list[list[Path]] = [[] for _ in range(count)]
    loads = [0] * count
    for path in sorted(unread, key=unread.__getitem__, reverse=True):
        lightest = loads.index(min(loads))
        shares[lightest].append(path)
        loads[lightest] += unread[path]
    return shares


def _read_all(reader: Reader[Any], paths: list[Path]) -> None:
    for path in paths:
        with suppress(OSError):
            reader.read(path)
