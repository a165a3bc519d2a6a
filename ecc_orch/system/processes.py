"""Finding and ending a worker's processes, and no others; and seeing which agents are running."""

import os
import signal
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from itertools import dropwhile
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

import psutil

from ecc_orch.system.environment import OWNER
from ecc_orch.system.shell import owner_of_command
from ecc_state.errors import EccError

GRACE_SECONDS = 5
_KILL_SECONDS = 10
_FEWEST_KILLS = 5  # on a crowded machine, one look at all its processes can outlast every deadline
_FRESH_SECONDS = 0.5
_INTERPRETERS = ("node", "nodejs", "bun")
# On macOS psutil raises the last two for some processes that it may not read, or that are just ending.
_UNREADABLE = (psutil.Error, OSError, RuntimeError, SystemError)

T = TypeVar("T")


class _SharedScan(Generic[T]):
    """A scan of all processes is slow, so threads that ask together share one that began after they asked."""

    def __init__(self, scan: Callable[[], T]) -> None:
        self._scan = scan
        self._lock = threading.Lock()
        self._began = float("-inf")

    def __call__(self, max_age: float = 0) -> T:
        asked = time.monotonic() - max_age
        with self._lock:
            if self._began < asked:
                began = time.monotonic()
                self._result = self._scan()
                self._began = began
            return self._result


def _all_processes() -> list[psutil.Process]:
    found = []
    for pid in psutil.pids():
        with suppress(*_UNREADABLE):
            found.append(psutil.Process(pid))
    return found


@_SharedScan
def _owners() -> list[tuple[psutil.Process, set[int], str | None]]:
    """Each live process with its parent and its session's leader, and its owner mark.

    macOS hides the variables of its own programs, such as `sh` and `sleep`, and gives every orphan to launchd. The
    session still tells whose they are.
    """
    found = []
    for process in _all_processes():
        owner = owner_of_command(process.pid)
        with suppress(*_UNREADABLE):
            owner = owner or process.environ().get(OWNER)
        with suppress(*_UNREADABLE), process.oneshot():
            if process.status() != psutil.STATUS_ZOMBIE:
                found.append((process, {process.ppid(), os.getsid(process.pid)}, owner))
    return found


@_SharedScan
def _paths_in_use() -> list[tuple[psutil.Process, list[str]]]:
    found = []
    for process in _all_processes():
        with suppress(*_UNREADABLE):
            found.append((process, paths := [process.cwd()]))
            if psutil.LINUX:  # no other system tells the mode
                paths += [file.path for file in process.open_files() if getattr(file, "mode", "r") != "r"]
    return found


def _family(owner: str, root: int | None, earlier: list[psutil.Process]) -> list[psutil.Process]:
    """`root` first, then everything that carries the mark or was found `earlier`, and whatever comes from those."""
    listing = _owners()
    # A worker may have started this supervisor, and through it the tmux server. Neither is the worker's.
    shared = os.environ.get(OWNER, "")
    children = defaultdict(list)
    for process, elders, mark in listing:
        for elder in elders if mark != shared and process.pid != os.getpid() else ():
            children[elder].append(process)
    family = [process for process, _, _ in listing if process.pid == root]
    family += [process for process, _, mark in listing if mark == owner or process in earlier]
    known = {process.pid for process in family}
    for member in family:
        new = [child for child in children[member.pid] if child.pid not in known]
        known.update(child.pid for child in new)
        family += new
    return family


def end(owner: str, root: Callable[[], int | None] = lambda: None) -> None:
    """TERM, then KILL after the grace period. `root` gives the pid of the family's head while that is alive."""
    began, kills = 0.0, 0
    asked: set[int] = set()
    family: list[psutil.Process] = []
    while family := _family(owner, head := root(), family):
        began = began if asked else time.monotonic()
        waited = time.monotonic() - began
        if waited > GRACE_SECONDS + _KILL_SECONDS and kills >= _FEWEST_KILLS:
            raise EccError(f"process {family[0].pid} does not end", "end it by hand, then try again")
        if waited > GRACE_SECONDS:
            # The head goes last: while it lives, orphans fall to it and so can still be found.
            _signal([process for process in family if process.pid != head] or family, signal.SIGKILL)
            kills += 1
        else:
            _signal([process for process in family if process.pid not in asked], signal.SIGTERM, signal.SIGCONT)
            asked.update(process.pid for process in family)
        _wait(family, seconds=0.25)


def _signal(processes: list[psutil.Process], *signals: int) -> None:
    for process in processes:
        with suppress(*_UNREADABLE):
            for number in signals:
                process.send_signal(number)


def _wait(processes: list[psutil.Process], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while any(map(_alive, processes)) and time.monotonic() < deadline:
        time.sleep(0.01)


def _alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except _UNREADABLE:
        return False


def users_of(folder: Path) -> list[str]:
    """The processes that stand in a folder or are writing to a file in it, as `name (pid N)`."""
    prefix = f"{folder}/"
    found = []
    for process, paths in _paths_in_use():
        if process.pid != os.getpid() and any(f"{path}/".startswith(prefix) for path in paths):
            with suppress(*_UNREADABLE):
                found.append(f"{process.name()} (pid {process.pid})")
    return found


class Running(NamedTuple):
    pid: int
    began: float  # up to a second early
    folder: str
    arguments: list[str]


@_SharedScan
def _programs() -> dict[str, list[Running]]:
    """By the name of the program or script, without its extension."""
    found = defaultdict(list)
    for process in _all_processes():
        with suppress(*_UNREADABLE):
            words = process.cmdline()
            if words and os.path.basename(words[0]) in _INTERPRETERS:
                words = list(dropwhile(lambda word: word.startswith("-"), words[1:]))
            if words:
                name = os.path.basename(words[0]).lstrip(".").partition(".")[0]
                found[name].append(Running(process.pid, process.create_time(), process.cwd(), words[1:]))
    return found


def running(program: str, since: float) -> list[Running]:
    """Calls made close together share a scan, provided that it began after the time `since`."""
    return _programs(max(0, min(_FRESH_SECONDS, time.time() - since))).get(program, [])


def still_runs(pid: int, alive_at: float, start_ticks: str | None = None) -> bool:
    """Whether the process that had this pid at that time lives on, and not a later one with the same pid."""
    try:
        process = psutil.Process(pid)
        if start_ticks and start_ticks.isdigit() and psutil.LINUX:  # unlike a time, these survive a change of clock
            return _alive(process) and _start_ticks(pid) == start_ticks
        return _alive(process) and process.create_time() <= alive_at + 1
    except (*_UNREADABLE, ValueError, OverflowError):
        return False


def _start_ticks(pid: int) -> str:
    return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[19].decode()


def has_open(pid: int, path: Path) -> bool:
    with suppress(*_UNREADABLE):
        return os.path.realpath(path) in (file.path for file in psutil.Process(pid).open_files())
    return False


def own_process_connects(source: tuple[str, int], target: tuple[str, int]) -> bool:
    """Whether a process of this user has that end of a TCP connection."""
    for process in reversed(_all_processes()):
        with suppress(*_UNREADABLE):
            if process.uids().effective == os.geteuid():
                ends = ((tuple(one.laddr), tuple(one.raddr)) for one in process.net_connections("tcp"))
                if (source, target) in ends:
                    return True
    return False
