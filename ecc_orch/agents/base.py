"""The small interface behind which every agent sits."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from msgspec import Struct

from ecc_orch.rules.observation import AgentEvent, Outcome
from ecc_state.records import Worker

if TYPE_CHECKING:
    from ecc_orch.transcripts.digest import Digest

Payload = dict[str, Any]


class Start(Struct, frozen=True):
    worker: Worker
    prompt: str
    resume: str | None  # the conversation to go on with
    folder: Path  # private to this attempt, for whatever files the agent needs
    hook: str  # a shell command that hands the JSON on its stdin to the supervisor


class Invocation(Struct, frozen=True):
    argv: list[str]
    conversation_id: str | None = None
    env: dict[str, str] = {}


class Agent(ABC):
    name: ClassVar[str]
    package: ClassVar[str]  # on npm

    @abstractmethod
    def invocation(self, start: Start) -> Invocation: ...

    @abstractmethod
    def interpret(self, hook: Payload) -> AgentEvent: ...

    @abstractmethod
    def narrate(self, line: Payload) -> str | Outcome | None:
        """What to show for one line of headless output, or the run's verdict."""

    @abstractmethod
    def find_transcript(self, conversation_id: str, env: Mapping[str, str]) -> Path | None: ...

    @abstractmethod
    def digest(self, transcript: Path) -> "Digest": ...


def has_flag(arguments: tuple[str, ...], *flags: str) -> bool:
    return any(argument.partition("=")[0] in flags for argument in arguments)
