"""Room for a process that keeps files open for each worker. macOS allows only 256 by default."""

import resource
from contextlib import suppress

_WANTED = 8192


def allow_many() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, _WANTED if hard < 0 else min(hard, _WANTED)), hard))
