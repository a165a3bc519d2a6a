"""What a mission's agent printed, once it has ended.

tmux copies output to the log a little after the runner has noted the exit. The runner's last byte is a bell, which
tells both that the copy is complete and where one attempt's output gives way to the next one's.
"""

import os
import time
from contextlib import suppress

from ecc_orch.output_log import last_lines, plain_text
from ecc_orch.worker_files import AttemptFiles, WorkerFiles
from ecc_state.records import Worker

_BELL = b"\a"
_LAG_SECONDS = 5
_POLL_SECONDS = 0.01
_LAST_LENGTH = 2000
_TAIL_BYTES = 2**18  # holds a report with every field at its limit


def last_output(worker: Worker) -> str:
    _await_log(worker)
    return "\n".join(last_lines(worker, 20))[-_LAST_LENGTH:]


def of_last_attempt(worker: Worker) -> str:
    """Its end, not masked."""
    _await_log(worker)
    output = _tail(worker, _TAIL_BYTES)
    if worker.attempt > 1:
        output = output.rpartition(_BELL)[0] if _has_exited(worker) else output
        output = output.rpartition(_BELL)[2]
    return plain_text(output)


def _await_log(worker: Worker) -> None:
    checked = worker.spec.check and worker.exit_code == 0  # the check's output comes after the bell
    if checked or not (worker.standing and _has_exited(worker)):
        return
    attempt, log = AttemptFiles(worker), WorkerFiles(worker.uid).log
    with suppress(FileNotFoundError):
        deadline = min(attempt.status.stat().st_mtime, time.time()) + _LAG_SECONDS
        while time.time() < deadline:
            if log.stat().st_mtime > attempt.began_at() and _tail(worker, 1) == _BELL:
                return
            time.sleep(_POLL_SECONDS)


def _has_exited(worker: Worker) -> bool:
    runner = AttemptFiles(worker).read_status()
    return runner is not None and runner.exit_code is not None


def _tail(worker: Worker, size: int) -> bytes:
    with suppress(FileNotFoundError), WorkerFiles(worker.uid).log.open("rb") as log:
        log.seek(max(0, log.seek(0, os.SEEK_END) - size))
        return log.read(size)
    return b""
