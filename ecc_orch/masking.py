"""Keeping a worker's secrets out of the store and the dashboards, when they turn up in what it says or shows."""

import os
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from ecc_orch.redaction import redact_lightly
from ecc_orch.system.environment import SHORTEST, is_secret_variable
from ecc_orch.worker_files import WorkerFiles
from ecc_state.errors import EccError
from ecc_state.files import write_atomically
from ecc_state.records import Worker

S = TypeVar("S", bound=Struct)

_CUT = "…"


class Mask:
    """Puts `$NAME` for the value of each of the plan's variables, and of the caller's that are named like secrets."""

    def __init__(self, worker: Worker) -> None:
        env = WorkerFiles(worker.uid).load_environment(with_plan=True)
        secrets = {
            name: value
            for name, value in env.items()
            if (name in worker.spec.env_names or is_secret_variable(name, value)) and len(value) >= SHORTEST
        }
        self.values = list(secrets.values())
        self.secret_values = [value for name, value in secrets.items() if is_secret_variable(name, value)]
        self.forgotten = [name for name in worker.spec.env_names if name not in env]  # since its teardown
        # Line by line too: a terminal changes line breaks, and the last lines of a log may be half of a key.
        parts = {part.strip(): name for name, value in secrets.items() for part in (value, *value.splitlines())}
        self._names = {part: parts[part] for part in sorted(parts, key=len, reverse=True) if len(part) >= SHORTEST}

    def text(self, text: str) -> str:
        """Other secrets that are known by their look are redacted too."""
        for value, name in self._names.items():
            text = text.replace(value, f"${name}")
        *cut_short, rest = text.split(_CUT)
        return redact_lightly(_CUT.join([*map(self._masked_at_the_end, cut_short), rest]))

    def _masked_at_the_end(self, text: str) -> str:
        for value, name in self._names.items():
            if (start := text.rfind(value[:SHORTEST])) >= 0 and value.startswith(text[start:]):
                return f"{text[:start]}${name}"
        return text

    def field(self, record: S, name: str) -> S:
        text = getattr(record, name)
        return replace(record, **{name: self.text(text)}) if text else record

    def clean_error(self, error: EccError) -> None:
        """It may quote what a git hook printed."""
        error.message = self.text(error.message)

    def clean_file(self, path: Path) -> None:
        """The variables alone. Secrets with a telling look can still be masked when it is read."""
        with suppress(FileNotFoundError):
            masked = content = path.read_bytes() if self._names else b""
            for value, name in self._names.items():
                masked = masked.replace(os.fsencode(value), os.fsencode(f"${name}"))
            if masked != content:
                write_atomically(path, masked)
