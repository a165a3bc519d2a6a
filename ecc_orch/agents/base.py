"""The small interface behind which every agent sits."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from msgspec import Struct

from ecc_orch.rules.observation import AgentEvent, Outcome
from ecc_state.records import Worker
from ecc_state.text import shorten

if TYPE_CHECKING:
    from ecc_orch.transcripts.digest import Digest

Payload = dict[str, Any]

# What `edit` lets an agent run. Not all of git: that would allow pushing, and changing the shared config and stash.
GIT_FOR_EDITING = ("add", "commit", "diff", "log", "merge", "mv", "restore", "rm", "show", "status")
_SIMPLE_COMMAND = re.compile(r"""(?:'[^']*'|"(?:\\.|[^"\\])*"|\\.|[<>]&|[^;&|()\n])+""")


class Start(Struct, frozen=True):
    worker: Worker
    prompt: str
    resume: str | None  # the conversation to go on with
    folder: Path  # private to this attempt, for whatever files the agent needs
    outbox: Path  # where `ecc report` writes, which a sandbox must therefore allow
    hook: str  # a shell command that hands the JSON on its stdin to the supervisor
    env: Mapping[str, str]  # the worker's variables
    admin: Path  # git's own folder for the worktree

    @property
    def allowed_commands(self) -> list[str]:
        """The beginnings of the shell commands that it may run unasked. Under `edit` the check is allowed too."""
        editing = self.worker.spec.permissions == "edit"
        return ["ecc report", *(f"git {verb}" for verb in GIT_FOR_EDITING if editing)]

    @property
    def allowed_check(self) -> str | None:
        spec = self.worker.spec
        return spec.check if spec.permissions == "edit" else None

    @property
    def allowed_check_parts(self) -> list[str]:
        """For agents that judge each command of a list or pipeline apart."""
        return [part.strip() for part in _SIMPLE_COMMAND.findall(self.allowed_check or "") if part.strip()]


class Invocation(Struct, frozen=True):
    argv: list[str]
    conversation_id: str | None = None
    env: dict[str, str] = {}


class Sight(Struct, frozen=True):
    """An interactive worker's pane, shortly after it printed something."""

    worker: Worker
    title: str
    screen: str
    env: Mapping[str, str]


class Agent(ABC):
    name: ClassVar[str]  # also the name of its program
    package: ClassVar[str]  # on npm
    resumes_with_prompt: ClassVar[bool] = True  # if not, an interactive resume gets no prompt, and then a message
    exit_outcomes: ClassVar[Mapping[int, Outcome]] = {}  # exit codes that are not crashes

    @abstractmethod
    def invocation(self, start: Start) -> Invocation: ...

    @abstractmethod
    def interpret(self, hook: Payload, worker: Worker) -> AgentEvent:
        """What a payload that reached `Start.hook` means. It runs in the loop, so it must be quick."""

    @abstractmethod
    def look(self, sight: Sight) -> AgentEvent | None:
        """The present state, for the gaps where no hook fires; None if it cannot be told.

        It must report every open dialog, because it is asked again just before a message is pasted. A recent hook
        outranks it, it never replaces the reason of an unchanged state with None, and `idle` counts only once it
        has lasted a second.
        """

    @abstractmethod
    def narrate(self, lines: Iterator[Payload]) -> Iterator[str | AgentEvent | Outcome]:
        """From a headless run's output: text for its pane, news for the supervisor, and its verdict."""

    @abstractmethod
    def find_transcript(self, conversation_id: str, env: Mapping[str, str]) -> Path | None:
        """None unless the conversation exists and can be resumed."""

    @abstractmethod
    def digest(self, transcript: Path, conversation_id: str) -> "Digest":
        """For loop health. Raises OSError."""


def has_flag(arguments: tuple[str, ...], *flags: str) -> bool:
    return any(argument.partition("=")[0] in flags for argument in arguments)


def describe_call(tool: str, subject: object) -> str:
    return f"{tool}({shorten(str(subject), 200)})" if subject else tool


def is_limit(status: object) -> bool:
    """Whether an HTTP status means that waiting may help."""
    return isinstance(status, int) and (status == 429 or status >= 500)


def not_allowed(calls: str) -> str:
    return f"its permissions did not allow {calls}"
