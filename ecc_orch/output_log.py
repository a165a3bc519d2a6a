"""What a worker has printed. tmux copies its pane's output to a file, which outlives the tmux server."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from ecc_orch.masking import Mask
from ecc_orch.worker_files import WorkerFiles, read_record
from ecc_state.files import replacing, write_atomically
from ecc_state.records import Worker

MAX_BYTES = 32 * 2**20
_TAIL_BYTES = 2**14
_LINES_KEPT = 20
_CHUNK_BYTES = 2**20
_UNFINISHED = re.compile(rb"(\x1b\[?[0-?]*|[\r\x80-\xff])\Z")
_MOVES_RIGHT = re.compile(r"\x1b\[\d*[CG]")
_MOVES_DOWN = re.compile(r"\x1b\[[\d;]*[BEHf]")
_CONTROL = re.compile(
    r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b[\]PX^_k][^\x07\x1b\n]*(?:\x07|\x1b\\)?|\x1b[ -/]*[0-~]|[\x00-\x08\x0b-\x1f\x7f-\x9f]"
)


def plain_text(output: bytes) -> str:
    """Terminal output without its control codes."""
    text = re.sub(r"(?<!\r)\r++\n|\r", "\n", output.decode(errors="replace"))
    return _CONTROL.sub("", _MOVES_DOWN.sub("\n", _MOVES_RIGHT.sub(" ", text)))


def tail_of(path: Path, count: int = 100) -> str:
    """The last lines of a file that are not blank, as plain text."""
    try:
        with path.open("rb") as log:
            log.seek(max(0, log.seek(0, os.SEEK_END) - _TAIL_BYTES))
            lines = plain_text(log.read()).split("\n")
    except FileNotFoundError:
        return ""
    return "\n".join([line.rstrip() for line in lines if line.strip()][-count:])


class _LastLines(Struct):
    source: tuple[str, int, int]  # a file's name, size and time
    lines: list[str]


def last_lines(worker: Worker, count: int = 10) -> list[str]:
    """Up to 20, with its secrets masked. They are kept, since `ecc ps` has no time to load the patterns for that."""
    files = WorkerFiles(worker.uid)
    # An agent that was cut off had no parting words, only redraws.
    cut_off = worker.state == "interrupted" or (worker.exit_code or 0) > 128
    path = files.last_screen if cut_off and files.last_screen.exists() else files.log
    if not (stamp := _stamp(path)) or not stamp[0]:
        return []
    kept = read_record(files.last_lines, _LastLines)
    if not kept or kept.source != (path.name, *stamp):
        kept = _LastLines((path.name, *stamp), Mask(worker).text(tail_of(path, _LINES_KEPT)).splitlines())
        with suppress(OSError, UnicodeError):
            write_atomically(files.last_lines, msgspec.json.encode(kept))
    return kept.lines[-count:]


class LogReader:
    """Reads a worker's log from the start, then whatever has been added since."""

    def __init__(self, worker: Worker) -> None:
        self._path = WorkerFiles(worker.uid).log
        self._offset = 0

    def read(self, *, final: bool) -> Iterator[str]:
        """Unless `final`, output that may stop inside a character or a control code waits for the next call."""
        with suppress(FileNotFoundError), self._path.open("rb") as log:
            if log.seek(0, os.SEEK_END) < self._offset:
                self._offset = 0
            log.seek(self._offset)
            while line := log.readline(_CHUNK_BYTES):
                if not final and len(line) < _CHUNK_BYTES and _UNFINISHED.search(line[-32:]):
                    return
                self._offset += len(line)
                yield from plain_text(line).splitlines(keepends=True)


def pane_text(worker: Worker) -> str:
    """An interactive agent keeps redrawing, so its pane reads better than its raw output. Empty for any other."""
    if not (worker.spec.adapter and worker.spec.mode == "interactive"):
        return ""
    from ecc_orch.system.tmux import TmuxError, tmux_at

    with suppress(TmuxError, FileNotFoundError):
        tmux = tmux_at(worker.tmux_socket)
        if worker.standing and not worker.spec.host and (pane := tmux.pane_of(worker.uid)):
            lines = (line.rstrip() for line in tmux.screen(pane, history=True).splitlines())
            return re.sub(
                r"\n{3,}", "\n\n", "\n".join(line for line in lines if not line.startswith("Pane is dead"))
            ).strip("\n")
        return WorkerFiles(worker.uid).last_screen.read_text().strip("\n")
    return ""


def preview(worker: Worker, lines: int = 200) -> str:
    """The end of its pane, as plain text with its secrets masked."""
    end_of_screen = "\n".join(pane_text(worker).split("\n")[-lines:])
    return Mask(worker).text(end_of_screen or tail_of(WorkerFiles(worker.uid).log, lines))


def older_part(log: Path) -> Path:
    return log.with_suffix(".log.1")


def output_stamp(worker: Worker) -> tuple[int, int] | None:
    """Changes whenever it prints, and costs far less than a preview."""
    return _stamp(WorkerFiles(worker.uid).log)


def _stamp(path: Path) -> tuple[int, int] | None:
    with suppress(FileNotFoundError):
        status = path.stat()
        return status.st_size, status.st_mtime_ns
    return None


def rotate_if_large(path: Path) -> None:
    """The log is emptied in place, because its writer keeps it open. The part before is kept in `NAME.log.1`."""
    with suppress(FileNotFoundError):
        if path.stat().st_size > MAX_BYTES:
            with path.open("r+b") as log, replacing(older_part(path)) as older:
                log.seek(-MAX_BYTES, os.SEEK_END)
                shutil.copyfileobj(log, older)
                log.truncate(0)
