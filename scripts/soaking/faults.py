"""The faults, and the seeded order in which they come."""

import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from random import Random

import psutil

from scripts.soaking.commands import Commands
from scripts.soaking.ground import Ground
from scripts.soaking.watch import Watch

SHARES = {"command": 24, "agent": 24, "runner": 20, "clock": 16, "supervisor": 10, "disk": 5, "tmux": 1}
_JUMPS = (5, 90, 3600, 86400)
_SPARED = 0.35  # through this last part the supervisor lives, so that a leak has the time to show


def deal(random: Random, total: int, *, small_disk: bool) -> list[str]:
    """Every kind comes at least once, if there is room."""
    shares = {kind: share for kind, share in SHARES.items() if small_disk or kind != "disk"}
    kinds = [kind for kind, share in shares.items() for _ in range(total * share // 100 - 1)]
    kinds = [*shares, *kinds, *random.choices(("command", "agent", "runner", "clock"), k=total)][:total]
    return sorted(kinds, key=lambda kind: random.uniform(0, 1 - _SPARED if kind == "supervisor" else 1))


class Faults:
    def __init__(self, ground: Ground, commands: Commands, watch: Watch, random: Random) -> None:
        self._ground = ground
        self._commands = commands
        self._watch = watch
        self._random = random
        self._free_at: float | None = None

    def inject(self, kind: str) -> bool:
        """False if there is nothing to aim at just now."""
        ways: dict[str, Callable[[], str | None]] = {
            "command": self._kill_command,
            "agent": self._kill_agent,
            "runner": self._kill_runner,
            "clock": self._move_clock,
            "supervisor": lambda: _kill(self._ground.supervisor()),
            "disk": self._fill_disk,
            "tmux": lambda: _kill(self._ground.tmux_server()),
        }
        if done := ways[kind]():
            self._ground.journal.note("fault", kind, done)
        return bool(done)

    def free_disk_if_due(self) -> None:
        if self._free_at and time.monotonic() > self._free_at:
            self._ground.free_disk()
            self._ground.journal.note("freed", "disk")
            self._free_at = None

    def _kill_command(self) -> str | None:
        if not (running := [one for one in self._commands.under_way() if one.poll() is None]):
            return None
        chosen: subprocess.Popen[str] = self._random.choice(running)
        chosen.kill()
        return str(chosen.args)

    def _an_agent(self) -> psutil.Process | None:
        pids = list({entry.who: int(entry.detail) for entry in self._ground.journal.read("started")}.values())
        self._random.shuffle(pids)
        return next(filter(None, map(self._agent_with, pids)), None)

    def _agent_with(self, pid: int) -> psutil.Process | None:
        with suppress(psutil.Error):
            if (process := self._ground.own(pid)) and any("runner" in word for word in _parent(process).cmdline()):
                return process
        return None

    def _kill_agent(self) -> str | None:
        if (agent := self._an_agent()) and (killed := _kill(agent)):
            self._watch.note_death(agent.pid)
            return killed
        return None

    def _kill_runner(self) -> str | None:
        with suppress(psutil.Error):
            if agent := self._an_agent():
                return _kill(self._ground.own(agent.ppid()))
        return None

    def _move_clock(self) -> str:
        seconds = self._random.choice(_JUMPS) * self._random.choice((-1, 1))
        self._ground.move_clock(seconds)
        return f"{seconds:+} s"

    def _fill_disk(self) -> str | None:
        if self._free_at:
            return None
        leaving = self._random.choice((0, 0, 2**13, 2**16, 2**20))  # so that it runs out at different points
        self._ground.fill_disk(leaving)
        self._free_at = time.monotonic() + self._random.uniform(0.3, 2.5)
        return f"{leaving} bytes left"


def _parent(process: psutil.Process) -> psutil.Process:
    return psutil.Process(process.ppid())


def _kill(process: psutil.Process | None) -> str | None:
    with suppress(psutil.Error):
        if process:
            process.kill()
            return f"pid {process.pid}"
    return None
