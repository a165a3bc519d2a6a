"""Giving every checked-out file the present time, as a checkout would have, or `make` would trust stale outputs.

Git can only learn of a new time by hashing the file again, which costs nearly half as much as writing it. So the times
are also put straight into the index (gitformat-index(5), version 2). A mistake there would only make git look again.
"""

import hashlib
import os
import stat
import struct
import threading
import time
from pathlib import Path

from ecc_state.errors import EccError
from ecc_state.files import write_atomically

_HEADER = struct.Struct(">4sII")  # signature, version, entries
_TIMES = struct.Struct(">4I")  # an entry starts with its ctime and mtime, each as seconds and nanoseconds
_MODE = struct.Struct(">24xI")
_STAT_BYTES, _FLAG_BYTES = 40, 2
_SUBMODULE = 0o160000
_SECOND = 10**9
_TICK = 10**7  # by which the kernel's own stamps may lag the clock

_one_at_a_time = threading.Lock()  # two threads would hand the interpreter back and forth at every file


def redate(worktree: Path, index: Path, object_id: str) -> None:
    """Every entry must be up to date. `object_id` is any of the repository's, and tells its hash."""
    checksum = hashlib.sha1() if len(object_id) == 40 else hashlib.sha256()
    content = bytearray(index.read_bytes()[: -checksum.digest_size])
    signature, version, entries = _HEADER.unpack_from(content)
    if (signature, version) != (b"DIRC", 2):
        raise EccError(f"{index} is not an index of version 2")
    folder = os.open(worktree, os.O_RDONLY)
    try:
        with _one_at_a_time:
            _redate_entries(folder, content, entries, _STAT_BYTES + checksum.digest_size + _FLAG_BYTES)
    finally:
        os.close(folder)
    checksum.update(content)
    write_atomically(index, bytes(content) + checksum.digest(), mode=stat.S_IMODE(index.stat().st_mode))


def _redate_entries(folder: int, content: bytearray, entries: int, name_offset: int) -> None:
    entry, now = _HEADER.size, time.time_ns() - _TICK
    for _ in range(entries):
        end = content.index(0, entry + name_offset)
        if _MODE.unpack_from(content, entry)[0] != _SUBMODULE:
            name = bytes(content[entry + name_offset : end])
            os.utime(name, ns=(now, now), dir_fd=folder, follow_symlinks=False)
            found = os.lstat(name, dir_fd=folder)
            _TIMES.pack_into(content, entry, *divmod(found.st_ctime_ns, _SECOND), *divmod(found.st_mtime_ns, _SECOND))
        entry += (end - entry) // 8 * 8 + 8  # padded with one to eight NULs
