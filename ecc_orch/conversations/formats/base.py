"""The small interface behind which every agent's conversations sit."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from msgspec import Struct

Presence = Literal["running", "killed", "gone"]


class Outline(Struct):
    events: int = 0
    parse_errors: int = 0
    oversized_lines: int = 0
    turns: int = 0  # prompts that a person, or ecc, really gave
    prompts: list[str] = []  # the last of them, oldest first
    files: list[str] = []  # what its edit tools wrote, each once
    mid_turn: bool = False  # a prompt has not been fully answered yet
    started_at: float | None = None
    last_active_at: float | None = None


class Format(ABC):
    @abstractmethod
    def outline(self, transcript: Path, conversation_id: str) -> Outline:
        """Callers must not change it. Raises OSError if the conversation is gone."""

    def export(self, transcript: Path, conversation_id: str) -> tuple[bytes, list[bytes]] | None:
        """The conversation's description and its messages, as JSON with no newline. None if its file is all that."""
        return None

    @abstractmethod
    def restore(self, conversation_id: str, content: Path, folder: Path, env: Mapping[str, str]) -> Path:
        """Put a stored transcript where the agent, started in `folder`, will find it, in place of any other copy."""

    @abstractmethod
    def resume_command(self, conversation_id: str) -> list[str]:
        """Interactive, and to be run in the folder that it was restored for."""

    @abstractmethod
    def presence(self, conversation_id: str, folder: str, last_written: float, env: Mapping[str, str]) -> Presence:
        """Whether an agent that was started by hand is still in it. `killed` only on evidence."""
