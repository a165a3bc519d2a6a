"""What workers, the operator and the faults did, in order. It owes nothing to ecc's store."""

from pathlib import Path
from typing import NamedTuple


class Entry(NamedTuple):
    event: str
    who: str
    attempt: str = "-"
    detail: str = "-"


class Journal:
    """Each line is one appending write, so those of many processes do not mix."""

    def __init__(self, path: Path) -> None:
        self.path = path
        path.touch()

    def note(self, event: str, who: str, detail: str = "-") -> None:
        with self.path.open("ab", buffering=0) as file:
            file.write(f"{event} {who} - {' '.join(detail.split()) or '-'}\n".encode())

    def read(self, event: str = "") -> list[Entry]:
        lines = self.path.read_text().split("\n")[:-1]
        return [Entry(*line.split(" ", 3)) for line in lines if not event or line.startswith(f"{event} ")]

    def violation(self, check: str, evidence: str) -> None:
        self.note("violation", check, evidence)


def content_of(written: Entry) -> bytes:
    return f"{written.who} {written.detail}\n".encode()
