"""The small interface behind which every agent's conversations sit."""

import os
from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Literal

from msgspec import Struct

from ecc_orch.conversations.whereabouts import is_id
from ecc_state.errors import EccError
from ecc_state.text import shorten

if TYPE_CHECKING:
    from ecc_orch.system.processes import Running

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
    program: ClassVar[str]
    resume_arguments: ClassVar[tuple[str, ...]]  # the id follows these

    @abstractmethod
    def outline(self, transcript: Path, conversation_id: str) -> Outline:
        """Callers must not change it. Raises OSError if the conversation is gone."""

    def export(self, transcript: Path, conversation_id: str) -> tuple[bytes, list[bytes]] | None:
        """The conversation's description and its messages, as JSON with no newline. None if its file is all that."""
        return None

    def restore(self, conversation_id: str, content: Path, folder: Path, env: Mapping[str, str]) -> Path:
        """Put a stored transcript where the agent, started in `folder`, will find it, in place of any other copy.

        Neither the id nor the content is trusted. What was said is kept, and the settings that it ran with are not.
        """
        self._check(conversation_id)
        action = f"cannot restore the conversation {conversation_id}"
        try:
            return self._restore(conversation_id, content, folder.resolve(), env)
        except RecursionError as error:
            raise EccError(f"{action}: its transcript is nested too deeply") from error
        except EccError as error:
            raise error.about(action) from error

    def resume_command(self, conversation_id: str) -> list[str]:
        """Interactive, and to be run in the folder that it was restored for."""
        self._check(conversation_id)
        return [self.program, *self.resume_arguments, conversation_id]

    def presence(self, conversation_id: str, folder: str, last_written: float, env: Mapping[str, str]) -> Presence:
        """Whether an agent that was started by hand is still in it. `killed` only on evidence."""
        return "running" if self._standing_in(folder, last_written) else "gone"

    @abstractmethod
    def _restore(self, conversation_id: str, content: Path, folder: Path, env: Mapping[str, str]) -> Path: ...

    def _takes(self, conversation_id: str) -> bool:
        """Whether the agent would take a well-formed id for an id, and not for a name or a number."""
        return True

    def _check(self, conversation_id: str) -> None:
        if not (is_id(conversation_id) and self._takes(conversation_id)):
            raise EccError(
                f"{shorten(conversation_id, 140)!r} is not the id of a conversation of {self.program}",
                "resume from another checkpoint",
            )

    def _standing_in(self, folder: str, last_written: float) -> "list[Running]":
        """The agent's processes that could have written it."""
        from ecc_orch.system.processes import running

        real = os.path.realpath(folder)
        return [one for one in running(self.program, last_written) if one.folder == real and one.began <= last_written]
