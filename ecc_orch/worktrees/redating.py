"""Giving every checked-out file the present time, as a checkout would have, or `make` would trust stale outputs.

Git can only learn of a new time by hashing the file again, which costs nearly half as much as writing it. So the times
are also put straight into the index (gitformat-index(5), version 2). A mistake there would only make git look again.
"""

import hashlib
import os
import stat
import struct
import subprocess
from pathlib import Path

from ecc_state.errors import EccError
from ecc_state.files import write_atomically

_HEADER = struct.Struct(">4sII")  # signature, version, entries
_TIMES = struct.Struct(">4I")  # an entry starts with its ctime and mtime, each as seconds and nanoseconds
_MODE = struct.Struct(">24xI")
_STAT_BYTES, _FLAG_BYTES = 40, 2
_SUBMODULE = 0o160000
_SECOND = 10**9


def redate(worktree: Path, index: Path, object_id: str) -> None:
    """Every entry must be up to date. `object_id` is any of the repository's, and tells its hash."""
    checksum = hashlib.sha1() if len(object_id) == 40 else hashlib.sha256()
    content = bytearray(index.read_bytes()[: -checksum.digest_size])
    signature, version, count = _HEADER.unpack_from(content)
    if (signature, version) != (b"DIRC", 2):
        raise EccError(f"{index} is not an index of version 2")
    entries = _entries(bytes(content), count, _STAT_BYTES + checksum.digest_size + _FLAG_BYTES)
    names = list(entries.values())
    _touch(worktree, names)
    for entry, times in zip(entries, _times(bytes(worktree) + b"/", names), strict=True):
        content[entry : entry + _TIMES.size] = times
    checksum.update(content)
    write_atomically(index, bytes(content) + checksum.digest(), mode=stat.S_IMODE(index.stat().st_mode))


def _entries(content: bytes, count: int, name_offset: int) -> dict[int, bytes]:
    """The name of each file, by where its entry starts."""
    found, entry = {}, _HEADER.size
    for _ in range(count):
        end = content.index(0, entry + name_offset)
        if _MODE.unpack_from(content, entry)[0] != _SUBMODULE:
            found[entry] = content[entry + name_offset : end]
        entry += (end - entry) // 8 * 8 + 8  # padded with one to eight NULs
    return found


def _touch(worktree: Path, names: list[bytes]) -> None:
    """In that order. Not with `os.utime`: threads would hand the interpreter back and forth at every file."""
    listed = b"".join(b"./%b\0" % name for name in names)
    command = ("xargs", "-0", "touch", "-c", "-h")
    system_only = {"PATH": os.confstr("CS_PATH") or os.defpath}  # the caller's may lead into the worktree
    done = subprocess.run(command, input=listed, cwd=worktree, env=system_only, capture_output=True)
    if done.returncode:
        raise EccError(done.stderr.decode(errors="replace").partition("\n")[0])


def _times(folder: bytes, names: list[bytes]) -> list[bytes]:
    """The kernel's clock ticks slowly, and all that was touched between two files of the same time has that time."""

    def of(at: int) -> bytes:
        found = os.lstat(folder + names[at])
        return _TIMES.pack(*divmod(found.st_ctime_ns, _SECOND), *divmod(found.st_mtime_ns, _SECOND))

    def after(first: int, earliest: bytes, last: int, latest: bytes) -> list[bytes]:
        if earliest == latest or last - first < 2:
            return [latest] * (last - first)
        between = of(middle := (first + last) // 2)
        return after(first, earliest, middle, between) + after(middle, between, last, latest)

    return after(-1, b"", len(names) - 1, of(-1)) if names else []
