"""Where a soak takes place: a world whose state folder and repository share a small disk, and whose clock can jump."""

import os
import shutil
import subprocess
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Self

import psutil

from scripts.soaking.journal import Journal
from tests.support.world import World

PROGRAMS = Path(__file__).parent / "programs"
_FILES = 600  # enough for a worktree to be kept as a spare
_MEGABYTES_PER_WORKER = 8
_FAULTS_PER_MEGABYTE = 16  # each worktree grows with all that has been merged
_SPARE_MEGABYTES = 150


class Ground:
    def __init__(self, workers: int, *, faults: int = 0, own_mounts: bool) -> None:
        """Only with `own_mounts`, which says that this process has a mount namespace to itself, is the disk small."""
        self.has_small_disk = own_mounts
        self._megabytes = _SPARE_MEGABYTES + workers * (_MEGABYTES_PER_WORKER + faults // _FAULTS_PER_MEGABYTE)
        self._offset = 0

    def __enter__(self) -> Self:
        with ExitStack() as undo:
            self.world = world = undo.enter_context(World())
            self.disk = world.root / "disk"
            self.disk.mkdir()
            if self.has_small_disk:
                subprocess.run(
                    ["mount", "-t", "tmpfs", "-o", f"size={self._megabytes}m", "soak", self.disk], check=True
                )
                undo.callback(subprocess.run, ["umount", "--lazy", self.disk], check=True)
            world.state, world.repo = self.disk / "state", self.disk / "code/shop"
            world.env |= {
                "ECC_HOME": str(world.state),
                "PYTHONPATH": str(Path(__file__).parent / "clock"),
                "SOAK_PROGRAMS": str(PROGRAMS),
            }
            self.journal = Journal(world.home / "journal")
            self._furnish()
            self._undo = undo.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._undo.close()

    def _furnish(self) -> None:
        world = self.world
        (world.home / "seen").mkdir()
        self.move_clock(0)
        self.tell_workers(0)
        for program in ("worker", "stepper", "check"):
            world.install(program, PROGRAMS / program)
        world.configure("[agents.stepper]\ncommand = 'exec stepper'\n[spares]\nmaxMegabytes = 50\n")
        for name in (*(f"src/{n // 30}/a-small-module-of-the-shop-{n}.py" for n in range(_FILES)), "tests/0", "made/0"):
            world.write(world.repo / name, f"# {name}\n")
        world.write(world.repo / "work/.gitignore", "*.local\n")
        world.make_repo()

    def move_clock(self, seconds: int) -> None:
        self._offset += seconds
        draft = self.world.home / "next-clock-offset"
        draft.symlink_to(str(self._offset))
        draft.replace(self.world.home / "clock-offset")

    def fill_disk(self, leaving: int) -> None:
        """Take all but about that many bytes."""
        assert self.has_small_disk
        with (self.disk / "filler").open("ab") as filler:
            while (room := shutil.disk_usage(self.disk).free - leaving) > 0:
                with suppress(OSError):  # someone else took some meanwhile
                    os.posix_fallocate(filler.fileno(), os.fstat(filler.fileno()).st_size, min(room, 2**24))

    def free_disk(self) -> None:
        (self.disk / "filler").unlink(missing_ok=True)

    def tell_workers(self, faults: int) -> None:
        """They end by the count of faults and not by the clock, so that a slow machine is given no more to do."""
        self.faults = faults
        self.world.write(self.world.home / "next-faults", f"{faults}\n").replace(self.world.home / "faults")

    def own(self, pid: int) -> psutil.Process | None:
        """The process, if it is alive and of this world. Nothing else is ever killed."""
        with suppress(psutil.Error, OSError):
            if (process := psutil.Process(pid)).environ().get("HOME") == str(self.world.home):
                return process
        return None

    def supervisor(self) -> psutil.Process | None:
        from_home = [process for process in self.world.own_processes() if _is_supervisor(process)]
        return min(from_home, key=psutil.Process.create_time, default=None)  # a later one is about to give way

    def tmux_server(self) -> psutil.Process | None:
        pid = self.world.tmux("display-message", "-p", "#{pid}", code=None)
        return self.own(int(pid)) if pid else None

    def keep_evidence(self, seed: int) -> Path:
        kept = Path(tempfile.mkdtemp(prefix=f"ecc-soak-{seed}-"))
        shutil.copy(self.journal.path, kept)
        with suppress(shutil.Error, OSError):  # the socket and the pipe cannot be copied
            shutil.copytree(self.world.state, kept / "state", symlinks=True)
        with suppress(shutil.Error):
            shutil.copytree(self.world.repo, kept / "repository", symlinks=True)
        return kept


def _is_supervisor(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return "ecc_orch.supervisor" in process.cmdline()
    return False
