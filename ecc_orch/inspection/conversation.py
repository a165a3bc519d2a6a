"""One conversation of an agent, as a snapshot with a single worker."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import msgspec
from msgspec import Raw

from ecc_orch.system.environment import GIT_LOCATION
from ecc_orch.transcripts.digest import parse_input
from ecc_orch.transcripts.jsonl import Scan
from ecc_orch.transcripts.reader import BUFFER_BYTES
from ecc_orch.views.snapshot import snapshot
from ecc_state.store import Row

ACTIVE_SECONDS = 300
OBJECTIVE_LENGTH = 280

Record = TypeVar("Record")
NotObject = str | float | bool | list[Raw] | None


class Origin(NamedTuple):
    adapter: str
    kind: str
    program: str


class Conversation(NamedTuple):
    id: str
    label: str | None
    folder: str | None
    branch: str | None
    objective: str
    artifacts: Row
    touched_at: float | None = None
    seed_paths: Sequence[str] = ()
    summary: Sequence[str] = ()
    risks: Sequence[str] = ()

    def as_snapshot(self, origin: Origin, target_type: str, target: str) -> Row:
        active = self.touched_at is not None and time.time() - self.touched_at <= ACTIVE_SECONDS
        state = "active" if active else "recorded"
        runtime = {"kind": f"{origin.program}-session", "command": origin.program, "pid": None}
        worker = {
            "id": self.id,
            "label": self.label or self.id,
            "state": state,
            "health": "healthy",
            "branch": self.branch,
            "worktree": self.folder,
            "runtime": runtime | {"active": active, "dead": not active},
            "intent": {"objective": self.objective, "seedPaths": list(self.seed_paths)},
            "outputs": {"summary": list(self.summary), "validation": [], "remainingRisks": list(self.risks)},
            "artifacts": self.artifacts,
        }
        source = {"type": target_type, "value": target}
        session = {"id": self.id, "kind": origin.kind, "state": state, "repoRoot": self.folder, "sourceTarget": source}
        return snapshot(origin.adapter, session, [worker])


def records_in(path: Path, shape: type[Record]) -> Iterator[Record | NotObject]:
    """Lines that are not JSON are passed over."""
    with open(path, "rb", buffering=BUFFER_BYTES) as file:
        for batch in Scan(file, msgspec.json.Decoder(shape | NotObject)).batches():
            yield from batch


def text_or_none(value: Any) -> str | None:
    return value if isinstance(value, str) and value else None


def message_text(content: Raw) -> str:
    """Content is a string, or a list of parts of which some have text."""
    given = parse_input(bytes(content))
    if isinstance(given, list):
        given = "".join(text_or_none(part.get("text")) or "" for part in given if isinstance(part, dict))
    return given.strip() if isinstance(given, str) else ""


def abridged(text: str) -> str:
    return text if len(text) <= OBJECTIVE_LENGTH else text[: OBJECTIVE_LENGTH - 3] + "..."


def current_branch(folder: str | None) -> str | None:
    """`HEAD` if detached. Git is run directly, because importing GitPython takes longer than the whole query."""
    if not folder or not os.path.isdir(folder):
        return None
    import subprocess

    environment = {name: value for name, value in os.environ.items() if name not in GIT_LOCATION}
    with suppress(OSError):
        command = ["git", "-C", folder, "rev-parse", "--abbrev-ref", "HEAD"]
        done = subprocess.run(command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, check=False)
        if done.returncode == 0:
            return os.fsdecode(done.stdout).strip()
    return None
