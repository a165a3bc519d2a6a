"""The requests and skills of one transcript, whichever agent wrote it."""

import copy
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from msgspec import Struct, structs

from ecc_state.clock import epoch
from ecc_state.errors import EccError

MAX_TEXT = 500
UNKNOWN_MODEL = "unknown"


class Request(Struct, frozen=True, array_like=True, gc=False):
    """One call of a model. The counts are those of `Tokens`, kept flat because there are many."""

    model: str
    at: float | None
    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    cache_write_hour: int = 0
    provider: str | None = None

    @property
    def prompt(self) -> int:
        return self.input + self.cache_read + self.cache_write + self.cache_write_hour

    @property
    def total(self) -> int:
        return self.prompt + self.output


class SkillUse(Struct, frozen=True):
    id: str  # the same on every reading, and in every fork that replays it
    skill: str
    task: str  # the skill's arguments, or else the prompt that it served
    at: float
    succeeded: bool | None = None  # None until there is a result
    error: str | None = None
    duration_ms: int | None = None


class Ledger(Struct):
    events: int = 0
    parse_errors: int = 0
    oversized_lines: int = 0
    recognised: bool = False  # some record is in the agent's format
    uncounted_reply: bool = False  # the model answered, and the counts were not where they belong
    prompt: str = ""  # the start of the latest
    requests: dict[str, Request] = {}
    skills: dict[str, SkillUse] = {}

    def __deepcopy__(self, memo: object) -> Self:
        """Entries never change, so the reader's copy before each append can share them."""
        return type(self)(*map(copy.copy, structs.astuple(self)))

    def add(self, key: str, request: Request) -> None:
        """A reply is logged again as it grows, so the largest reading is the true one."""
        known = self.requests.get(key)
        if request.total > (known.total if known else 0):
            self.requests[key] = request

    def start_skill(self, key: str, skill: object, arguments: object, at: float | None) -> None:
        if skill and isinstance(skill, str) and key not in self.skills:
            self.skills[key] = SkillUse(key, skill[:MAX_TEXT], text_of(arguments) or self.prompt, at or 0.0)

    def finish_skill(self, key: str, error: str | None, at: float | None) -> None:
        if use := self.skills.get(key):
            duration = max(0, round((at - use.at) * 1000)) if at and use.at else None
            self.skills[key] = structs.replace(use, succeeded=error is None, error=error, duration_ms=duration)

    def checked(self, path: Path) -> Self:
        """Refuse to pass off a format that we do not know as a conversation that used nothing."""
        foreign = not self.recognised and (self.events or self.parse_errors)
        if not self.requests and (foreign or self.uncounted_reply):
            raise unreadable(path, "it has no token counts in a layout that ecc knows")
        return self


def unreadable(path: Path, cause: object) -> EccError:
    return EccError(f"the usage in {path} is unreadable: {cause}", "if the agent was upgraded, upgrade ecc too")


def seconds(timestamp: str | None) -> float | None:
    with suppress(ValueError, OverflowError):
        return epoch(timestamp) if timestamp else None
    return None


def text_of(content: Any) -> str:
    """The start of a string, or of the text in a list of content blocks."""
    if isinstance(content, list):
        texts = (block.get("text") for block in content if isinstance(block, dict))
        content = " ".join(text for text in texts if isinstance(text, str))
    return content.strip()[:MAX_TEXT] if isinstance(content, str) else ""
