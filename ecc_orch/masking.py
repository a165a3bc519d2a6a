"""Keeping a worker's secrets out of the store, when they turn up in what it says or shows."""

from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from ecc_orch.redaction import redact_lightly
from ecc_orch.system.environment import SECRET_NAME, SHORTEST
from ecc_orch.worker_files import WorkerFiles
from ecc_state.records import Worker

S = TypeVar("S", bound=Struct)


class Mask:
    """Puts `$NAME` for the value of each of the plan's variables, and of the caller's that are named like secrets."""

    def __init__(self, worker: Worker) -> None:
        env = WorkerFiles(worker.uid).load_environment(with_plan=True)
        secrets = [
            (value, name) for name, value in env.items() if name in worker.spec.env_names or SECRET_NAME.search(name)
        ]
        self._secrets = sorted((pair for pair in secrets if len(pair[0]) >= SHORTEST), key=lambda pair: -len(pair[0]))
        self.values = [value for value, _ in self._secrets]
        self.secret_values = [value for value, name in self._secrets if SECRET_NAME.search(name)]
        self.forgotten = [name for name in worker.spec.env_names if name not in env]  # since its teardown

    def text(self, text: str) -> str:
        """Other secrets that are known by their look are redacted too."""
        for value, name in self._secrets:
            text = text.replace(value, f"${name}")
        return redact_lightly(text)

    def field(self, record: S, name: str) -> S:
        text = getattr(record, name)
        return replace(record, **{name: self.text(text)}) if text else record
