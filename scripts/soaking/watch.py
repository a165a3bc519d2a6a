"""Looking at `ecc ps` again and again, and holding it against the processes that exist."""

import time

from scripts.soaking.commands import Commands, Document
from scripts.soaking.ground import Ground

ACTIVE = ("queued", "starting", "running")
_NOTICE_SECONDS = 1  # for a runner to note that its command has ended


class Watch:
    def __init__(self, ground: Ground, commands: Commands) -> None:
        self._ground = ground
        self._commands = commands
        self._dead_since: dict[int, float] = {}
        self.workers: list[Document] = []
        self.crowds: list[int] = []  # how many were active at each look

    def look(self) -> bool:
        """False if the command failed."""
        asked = time.monotonic()
        if (shown := self._commands.run("ps")) is None:
            return False
        self.hold_against_processes(shown["workers"], asked)
        self.workers = [worker for worker in shown["workers"] if not worker["tornDown"]]
        self.crowds.append(sum(worker["state"] in ACTIVE for worker in self.workers))
        return True

    def note_death(self, pid: int) -> None:
        self._dead_since[pid] = time.monotonic()

    def hold_against_processes(self, shown: list[Document], asked: float) -> None:
        for worker in shown:
            if worker["state"] != "running" or not (pid := worker["pid"]):
                continue
            if self._ground.own(pid):
                self._dead_since.pop(pid, None)  # pids are used again
            elif (dead_for := asked - self._dead_since.setdefault(pid, time.monotonic())) > _NOTICE_SECONDS:
                evidence = f"{worker['id']} shows as running, though process {pid} has been dead for {dead_for:.1f} s"
                self._ground.journal.violation("dead-not-running", evidence)

    def having(self, **wanted: object) -> list[Document]:
        return [worker for worker in self.workers if all(worker[key] == value for key, value in wanted.items())]
