"""What the supervisor, its log and the store may take up."""

import os
from collections import Counter
from contextlib import suppress

import psutil

from scripts.soaking.ground import Ground

_MEGABYTE = 2**20


class Bounds:
    def __init__(self, ground: Ground, workers: int) -> None:
        self._ground = ground
        self._supervisor: psutil.Process | None = None
        self.peaks: Counter[str] = Counter()
        self._limits = {
            "memory (MB)": 120 + workers,
            "open files": 60 + 8 * workers,
            "threads": 40 + 6 * workers,
            "children": 10 + 2 * workers,
            "write-ahead log (MB)": 32,
        }

    def sample(self) -> None:
        self.peaks |= self._measure()

    def _measure(self) -> Counter[str]:
        if not (self._supervisor and self._ground.own(self._supervisor.pid) == self._supervisor):
            self._supervisor = self._ground.supervisor()
        taken = Counter({"write-ahead log (MB)": self._size("state.db-wal") // _MEGABYTE})
        with suppress(psutil.Error):
            if process := self._supervisor:
                taken["memory (MB)"] = process.memory_info().rss // _MEGABYTE
                taken["open files"] = process.num_fds()
                taken["threads"] = process.num_threads()
                taken["children"] = len(process.children())
        return taken

    def _size(self, name: str) -> int:
        with suppress(FileNotFoundError):
            return os.path.getsize(self._ground.world.state / name)
        return 0

    def exceeded(self) -> list[str]:
        """The store and the log may grow with what was done, and with nothing else."""
        deeds = sum(entry.event in ("started", "command", "fault") for entry in self._ground.journal.read())
        self.peaks |= Counter({"store (KB)": self._size("state.db") // 1024})
        self.peaks |= Counter({"log (KB)": self._size("supervisor.log") // 1024})
        return _over(self.peaks, self._limits | {"store (KB)": 500 + 4 * deeds, "log (KB)": 20 + deeds // 2}, "")

    def exceeded_at_rest(self) -> list[str]:
        """With every worker gone, whatever the supervisor still holds is a leak."""
        taken = self._measure()
        # SQLite keeps closed connections' handles on the store for reuse. A leaked one also holds `state.db-wal`.
        with suppress(psutil.Error):
            opened = self._supervisor.open_files() if self._supervisor else []
            taken["open files"] -= sum(file.path.endswith("/state.db") for file in opened)
        return _over(taken, {"open files": 15, "threads": 25, "children": 0}, " with no worker left")


def _over(taken: Counter[str], limits: dict[str, int], when: str) -> list[str]:
    return [f"{name}: {taken[name]}{when}, over {limit}" for name, limit in limits.items() if taken[name] > limit]
