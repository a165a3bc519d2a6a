"""Git for hooks and one-line queries, which take less time in all than importing GitPython, or even subprocess."""

import os
from collections.abc import Callable

Run = Callable[..., str]  # `output`, or `Git.run`


def output(*arguments: str) -> str:
    """What git printed, less the last newline. Empty if it failed. It sees this process's folder and variables."""
    reading, writing = os.pipe()
    with open(reading, "rb") as pipe:
        try:
            quiet = [(os.POSIX_SPAWN_OPEN, number, os.devnull, os.O_RDWR, 0) for number in (0, 2)]
            actions = [*quiet, (os.POSIX_SPAWN_DUP2, writing, 1)]
            pid = os.posix_spawnp("git", ["git", *arguments], os.environ, file_actions=actions)
        finally:
            os.close(writing)
        printed = pipe.read()
    return "" if os.waitpid(pid, 0)[1] else os.fsdecode(printed).removesuffix("\n")
