"""Pasting a message into a worker's pane: once, whole, and never into a dialog."""

import os
import termios
import time
from pathlib import Path

from ecc_orch import messages
from ecc_orch.supervisor.screens import look_at
from ecc_orch.system.tmux import Pane, Tmux, tmux_at
from ecc_orch.worker_files import WorkerFiles
from ecc_state.errors import CouldNotLook
from ecc_state.files import write_atomically
from ecc_state.records import Worker

_SETTLE_SECONDS = 0.3  # Enter that comes sooner is taken for part of the paste
_ECHO_SECONDS = 3
_LINE_BYTES = 1000  # a terminal that collects lines drops whatever goes past 1,024 bytes on macOS, or 4,096 on Linux


def deliver(worker: Worker) -> None:
    """An agent that crashes may not have noted a message, so it gets it again. A plain command never does."""
    pasted = messages.text_file(worker, worker.inbox[0]).with_suffix(".pasted")
    if not pasted.exists():
        _paste(worker, pasted)
        if not worker.spec.adapter:
            pasted.touch(mode=0o600)  # empty, so that it fits on a disk that is too full for the store


def _paste(worker: Worker, pasted: Path) -> None:
    """tmux deletes the buffer as it pastes it. So if a delivery is cut short, the buffer tells whether to paste."""
    tmux, message = tmux_at(worker.tmux_socket), worker.inbox[0]
    pane = tmux.pane_of(worker.uid)
    if pane is None or pane.dead:
        raise CouldNotLook("its pane is gone")
    before = _screen_without_dialog(tmux, pane, worker)
    by_lines, buffer = _collects_lines(pane), f"ecc-{message.id}"
    if by_lines and worker.spec.adapter:
        raise CouldNotLook("it is not reading its terminal yet")
    if message.attempt != worker.attempt:
        source = messages.text_file(worker, message)
        write_atomically(WorkerFiles(worker.uid).last_message, source.read_bytes())
        if by_lines:
            text, source = source.read_bytes(), source.with_suffix(".typed")
            write_atomically(source, _as_typed_lines(text))
        tmux.load_buffer(buffer, source)
        messages.hand_over(worker, [message.id])
    tmux.paste(pane, buffer, bracketed=not by_lines, mark=pasted if by_lines else None)
    if by_lines:
        return
    deadline = time.monotonic() + _ECHO_SECONDS
    while tmux.screen(pane) == before and worker.spec.adapter and time.monotonic() < deadline:
        time.sleep(0.05)
    time.sleep(_SETTLE_SECONDS)
    _screen_without_dialog(tmux, pane, worker)
    tmux.press_enter(pane)


def _screen_without_dialog(tmux: Tmux, pane: Pane, worker: Worker) -> str:
    ((title, screen),) = tmux.views([pane])
    if (seen := look_at(worker, title, screen)) and seen.activity == "waiting":
        raise CouldNotLook("a dialog is open")
    return tmux.screen(pane)


def _collects_lines(pane: Pane) -> bool:
    terminal = os.open(pane.tty, os.O_RDONLY | os.O_NOCTTY | os.O_NONBLOCK)
    try:
        return bool(termios.tcgetattr(terminal)[3] & termios.ICANON)
    finally:
        os.close(terminal)


def _as_typed_lines(text: bytes) -> bytes:
    """Ctrl-D in the middle of a line hands over what has been typed so far, and adds nothing."""
    pieces = ([line[at : at + _LINE_BYTES] for at in range(0, len(line), _LINE_BYTES)] for line in text.split(b"\n"))
    return b"".join(b"\x04".join(line) + b"\n" for line in pieces)
