"""The requests and skills of one transcript, whichever agent wrote it."""

import copy
from collections.abc import Iterable
from pathlib import Path
from typing import Any, BinaryIO, Self, TypeVar

from msgspec import Struct, structs

from ecc_orch.transcripts.jsonl import Record, Scan
from ecc_orch.transcripts.reader import StateReader
from ecc_orch.usage import prices
from ecc_orch.usage.pages import Page, Requests, corrected, extended, keep_larger, mark, up_to, without
from ecc_orch.usage.request import Request
from ecc_state.errors import EccError

MAX_TEXT = 500
MAX_UNSETTLED = 32_768
MAX_REQUEST_TOKENS = 2**48  # a larger count is damage, and its sums could not be stored
UNKNOWN_MODEL = "unknown"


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
    window: int | None = None  # of the context, if the transcript says it
    pages: list[Page] = []
    unsettled: Requests = {}  # not yet in the pages; empty once a reading is over
    turns: dict[int, float] = {}  # when each prompt was given, by mark
    skills: dict[str, SkillUse] = {}

    def __deepcopy__(self, memo: object) -> Self:
        """Entries never change, so the reader's copy before each append can share them."""
        return type(self)(*map(copy.copy, structs.astuple(self)))

    def add(self, key: str, request: Request) -> None:
        if abs(request.prompt) + abs(request.output) < MAX_REQUEST_TOKENS:
            keep_larger(self.unsettled, mark(key), request)
        if len(self.unsettled) >= MAX_UNSETTLED:
            self.settle()

    def settle(self) -> None:
        self.pages, self.unsettled = extended(self.pages, self.unsettled), {}

    def add_turn(self, key: str | None, at: float | None) -> None:
        self.turns.setdefault(mark(key or str(len(self.turns))), at or 0.0)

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
        if not self.pages and (foreign or self.uncounted_reply):
            raise unreadable(path, "it has no token counts in a layout that ecc knows")
        return self

    def up_to(self, time: float) -> Self:
        turns = {key: at for key, at in self.turns.items() if at <= time}
        skills = {key: use for key, use in self.skills.items() if use.at <= time}
        return structs.replace(self, pages=up_to(self.pages, time), turns=turns, skills=skills)


Kept = TypeVar("Kept", bound=Ledger)


class LedgerReader(StateReader[Record, Kept]):
    def _key(self, path: Path) -> str:
        return f"{prices.edition()}:{super()._key(path)}"  # pages hold costs

    def _scan(self, file: BinaryIO, digest: Kept) -> Scan[Record]:
        scan = super()._scan(file, digest)
        digest.uncounted_reply |= scan.misshapen
        digest.settle()
        return scan


def without_history(ledgers: list[Ledger], elders: Iterable[Ledger]) -> list[Ledger]:
    """Leave out what was replayed from the conversations that this one was forked from."""
    marks: set[int] = set()
    skills: set[str] = set()
    for elder in elders:
        marks.update(elder.turns, *(page.marks for page in elder.pages))
        skills.update(elder.skills)
    if not marks:
        return ledgers
    return [
        structs.replace(
            ledger,
            pages=without(ledger.pages, marks),
            turns={key: at for key, at in ledger.turns.items() if key not in marks},
            skills={key: use for key, use in ledger.skills.items() if key not in skills},
        )
        for ledger in ledgers
    ]


def each_request_once(ledgers: list[Ledger]) -> list[Ledger]:
    """A request that is in several of them stays in the first, at its largest reading."""
    if len(ledgers) == 1:
        return ledgers
    seen: set[int] = set()
    replayed: Requests = {}
    owned = []
    for ledger in ledgers:
        for page in ledger.pages:
            if shared := seen.intersection(page.marks):
                requests = page.unpack()
                for key in shared:
                    keep_larger(replayed, key, requests[key])
        owned.append(without(ledger.pages, seen))
        seen.update(*(page.marks for page in ledger.pages))
    result = []
    for ledger, own in zip(ledgers, owned, strict=True):
        pages, replayed = corrected(own, replayed)
        result.append(structs.replace(ledger, pages=pages))
    return result


def unreadable(path: Path, cause: object) -> EccError:
    return EccError(f"the usage in {path} is unreadable: {cause}", "if the agent was upgraded, upgrade ecc too")


def text_of(content: Any) -> str:
    """The start of a string, or of the text in a list of content blocks."""
    if isinstance(content, list):
        texts = (block.get("text") for block in content if isinstance(block, dict))
        content = " ".join(text for text in texts if isinstance(text, str))
    return content.strip()[:MAX_TEXT] if isinstance(content, str) else ""
