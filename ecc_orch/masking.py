"""Keeping a worker's secrets out of the store, when they turn up in what it says or shows."""

import re
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from ecc_orch.worker_files import WorkerFiles
from ecc_state.records import Worker

SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASSW|CREDENTIAL|AUTH", re.IGNORECASE)
SHORTEST = 8  # shorter values, such as `true` or `8080`, are everyday words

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
        for value, name in self._secrets:
            text = text.replace(value, f"${name}")
        return text

    def field(self, record: S, name: str) -> S:
        text = getattr(record, name)
        return replace(record, **{name: self.text(text)}) if text else record
