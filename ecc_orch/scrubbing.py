"""Taking the values of secret variables out of logs for good, before nothing can tell them any more."""

import os
from contextlib import suppress
from pathlib import Path

from ecc_orch.masking import Mask, stand_ins
from ecc_orch.output_log import older_part, plain_text
from ecc_orch.worker_files import WorkerFiles
from ecc_state.files import write_atomically
from ecc_state.records import Worker


def scrub_logs(worker: Worker) -> None:
    """Call before its variables are deleted."""
    files = WorkerFiles(worker.uid)
    scrub(Mask(worker), files.log, older_part(files.log), files.last_screen, files.check_log)


def scrub(mask: Mask, *paths: Path) -> None:
    """The variables alone. Other secrets with a telling look can still be masked when a file is read."""
    secrets = stand_ins(mask.secrets())
    swaps = {os.fsencode(value): os.fsencode(stand_in) for value, stand_in in secrets.items()}
    for path in paths if swaps else ():
        with suppress(FileNotFoundError):
            content = path.read_bytes()
            if (scrubbed := _scrubbed(content, swaps)) != content:
                write_atomically(path, scrubbed)


def _scrubbed(output: bytes, swaps: dict[bytes, bytes]) -> bytes:
    """A line loses its control codes only if they split a value, as `grep --color` does."""

    def swapped(text: bytes) -> bytes:
        for value, stand_in in swaps.items():
            text = text.replace(value, stand_in)
        return text

    def line_scrubbed(line: bytes) -> bytes:
        body = line.rstrip(b"\r\n")
        as_read = swapped(_plain(body))
        return swapped(line) if _plain(swapped(body)) == as_read else as_read + line[len(body) :]

    plain = _plain(output)
    if (as_read := swapped(plain)) == plain or _plain(swapped(output)) == as_read:
        return swapped(output)
    return b"".join(map(line_scrubbed, output.splitlines(keepends=True)))


def _plain(output: bytes) -> bytes:
    return plain_text(output).encode()
