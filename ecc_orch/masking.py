"""Keeping a worker's secrets out of the store and the dashboards, when they turn up in what it says or shows."""

from collections.abc import Iterable
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from ecc_orch.redaction import redact_lightly
from ecc_orch.system.environment import SHORTEST, is_secret_variable
from ecc_orch.worker_files import WorkerFiles
from ecc_state.errors import EccError
from ecc_state.records import Worker

S = TypeVar("S", bound=Struct)

_CUT = "…"


def stand_ins(variables: Iterable[tuple[str, str]]) -> dict[str, str]:
    """`$NAME` by value, the longest first."""
    # Line by line too: a terminal changes line breaks, and the last lines of a log may be half of a key.
    parts = {part.strip(): f"${name}" for name, value in variables for part in (value, *value.splitlines())}
    return {part: parts[part] for part in sorted(parts, key=len, reverse=True) if len(part) >= SHORTEST}


class Mask:
    """Puts `$NAME` for the value of each of the plan's variables, and of the caller's that are named like secrets."""

    def __init__(self, *workers: Worker) -> None:
        self._variables: list[tuple[str, str]] = []
        self.forgotten: list[str] = []  # since a teardown
        for worker in workers:
            env, planned = WorkerFiles(worker.uid).load_environment(with_plan=True), worker.spec.env_names
            self._variables += [
                (name, value)
                for name, value in env.items()
                if (name in planned or is_secret_variable(name, value)) and len(value) >= SHORTEST
            ]
            self.forgotten += [name for name in planned if name not in env]
        self.values = [value for _, value in self._variables]
        self._stand_ins = stand_ins(self._variables)

    def secrets(self) -> list[tuple[str, str]]:
        """The variables that are secret by their name or their look, unlike a plan's NODE_ENV=production."""
        return [
            (name, value)
            for name, value in dict.fromkeys(self._variables)
            if is_secret_variable(name, value) or redact_lightly(line := f"{name}={value}") != line
        ]

    def text(self, text: str) -> str:
        """Other secrets that are known by their look are redacted too."""
        for value, stand_in in self._stand_ins.items():
            text = text.replace(value, stand_in)
        *cut_short, rest = text.split(_CUT)
        return redact_lightly(_CUT.join([*map(self._masked_at_the_end, cut_short), rest]))

    def _masked_at_the_end(self, text: str) -> str:
        for value, stand_in in self._stand_ins.items():
            if (start := text.rfind(value[:SHORTEST])) >= 0 and value.startswith(text[start:]):
                return text[:start] + stand_in
        return text

    def field(self, record: S, name: str) -> S:
        text = getattr(record, name)
        return replace(record, **{name: self.text(text)}) if text else record

    def clean_error(self, error: EccError) -> None:
        """It may quote what a git hook printed."""
        error.message, error.hint = self.text(error.message), error.hint and self.text(error.hint)
