"""Keeping a worker's secrets out of the store, when they turn up in what it says or shows."""

import json
import re
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from ecc_orch.redaction import redact_lightly
from ecc_orch.system.environment import SECRET_NAME, SHORTEST
from ecc_orch.worker_files import WorkerFiles
from ecc_state.records import Worker

_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"')

S = TypeVar("S", bound=Struct)


class Mask:
    """Puts `$NAME` for the value of each of the plan's variables, and of the caller's that are named like secrets."""

    def __init__(self, worker: Worker) -> None:
        env = WorkerFiles(worker.uid).load_environment(with_plan=True)
        secrets = [
            (value, name) for name, value in env.items() if name in worker.spec.env_names or SECRET_NAME.search(name)
        ]
        self._secrets = sorted((pair for pair in secrets if len(pair[0]) >= SHORTEST), key=lambda pair: -len(pair[0]))

    def text(self, text: str) -> str:
        """Other secrets that are known by their look are redacted too."""
        return redact_lightly(self.variables(text))

    def variables(self, text: str) -> str:
        for value, name in self._secrets:
            text = text.replace(value, f"${name}")
        return text

    def record(self, line: bytes) -> bytes:
        """Only the strings in a line of JSON are touched, so it stays valid."""
        if not any(
            json.dumps(value, ensure_ascii=False)[1:-1].encode(errors="replace") in line for value, _ in self._secrets
        ):
            return line
        return _STRING.sub(lambda found: self._string(found[0]), line)

    def _string(self, quoted: bytes) -> bytes:
        text = json.loads(quoted)
        return quoted if (masked := self.variables(text)) == text else json.dumps(masked).encode()

    def field(self, record: S, name: str) -> S:
        text = getattr(record, name)
        return replace(record, **{name: self.text(text)}) if text else record
