"""What every format's fold does with the prompts, files and times that it finds."""

import os
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from msgspec import Raw, field
from msgspec.structs import replace

from ecc_orch.conversations.formats.base import Outline
from ecc_state.clock import recorded_time

MAX_PROMPTS = 50
MAX_PROMPT_LENGTH = 10_000
MAX_FILES = 5000
_TO_LAST_SPACE = re.compile(r".*\s", re.DOTALL)

NotObject = str | float | bool | list[Raw] | None  # a field of an unexpected type does not make its line an error


class Draft(Outline):
    """An outline, and what it takes to carry it on."""

    folder: str = ""
    known_files: set[str] = field(default_factory=set)

    def add_prompt(self, text: str) -> None:
        self.turns += 1
        self.mid_turn = True
        self.prompts = [*self.prompts[1 - MAX_PROMPTS :], _cut(text)]

    def add_file(self, path: object) -> None:
        if isinstance(path, str) and path and len(self.files) < MAX_FILES:
            path = os.path.normpath(os.path.join(self.folder, path))
            if path not in self.known_files:
                self.known_files.add(path)
                self.files.append(path)

    def add_time(self, given: object) -> None:
        """From ISO 8601 or from milliseconds. Records are not always in the order of their times."""
        if at := recorded_time(given):
            self.started_at = min(at, self.started_at or at)
            self.last_active_at = max(at, self.last_active_at or at)


def text_in(content: object) -> str:
    """A string, or the text of a list of blocks."""
    blocks = content if isinstance(content, list) else [content]
    texts = (block.get("text") if isinstance(block, dict) else getattr(block, "text", block) for block in blocks)
    return "\n".join(text for text in texts if isinstance(text, str)).strip()


def with_subagents(outline: Outline, transcripts: Iterable[Path], read: Callable[[Path], Outline]) -> Outline:
    """What its subagents wrote is its work too."""
    theirs: list[str] = []
    for transcript in sorted(transcripts):
        with suppress(OSError):
            theirs += read(transcript).files
    return replace(outline, files=list(dict.fromkeys([*outline.files, *theirs]))[:MAX_FILES]) if theirs else outline


def _cut(text: str) -> str:
    """Never inside a word, since half of a secret would not be recognised as one."""
    if len(text) <= MAX_PROMPT_LENGTH:
        return text
    whole_words = _TO_LAST_SPACE.match(text, 0, MAX_PROMPT_LENGTH + 1)
    return whole_words[0].rstrip() if whole_words else "…"
