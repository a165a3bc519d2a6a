"""Tokens, cost and skills of a conversation, with its subagents."""

from collections import defaultdict
from importlib import import_module
from pathlib import Path

from msgspec import Struct

from ecc_orch.usage.ledger import Ledger, SkillUse
from ecc_orch.usage.pages import Page, cost_sum, latest_of, token_sum
from ecc_orch.usage.prices import context_window
from ecc_state.errors import EccError
from ecc_state.records import Tokens

__all__ = ["SkillUse", "Tally", "tally"]

# Each is a module here whose `ledgers` gives the conversation's own and then its subagents', with no request in two.
_FORMATS = ("claude", "codex", "gemini", "opencode")


class Tally(Struct, frozen=True):
    tokens: dict[str, Tokens]  # by model, subagents included
    cost_usd: float | None  # None if a model has no known price
    skills: list[SkillUse]  # oldest first
    calls: int = 0  # model requests, subagents included
    subagents: Tokens = Tokens()  # their part of `tokens`
    subagent_calls: int = 0
    model: str | None = None  # of the main conversation's latest request
    context: int | None = None  # the size of that request's prompt
    window: int | None = None  # how large the context may be
    turns: int = 0  # prompts given by a person


def tally(agent: str, transcript: Path, conversation_id: str, until: float | None = None) -> Tally:
    """Leaves out history replayed from another conversation, and whatever came later than `until`.

    Raises OSError if the transcript is not there, EccError if it is unreadable.
    """
    if agent not in _FORMATS:
        raise EccError(f"the usage of {agent} is unreadable", f"tokens are counted for {', '.join(_FORMATS)}")
    ledgers: list[Ledger] = import_module(f"{__package__}.{agent}").ledgers(transcript, conversation_id)
    if until is not None:
        ledgers = [ledger.up_to(until) for ledger in ledgers]
    main, *subagents = ledgers
    delegated = [page for ledger in subagents for page in ledger.pages]
    pages = main.pages + delegated
    cost = cost_sum(page.cost_usd for page in pages)
    latest = latest_of([page.latest for page in main.pages]) if main.pages else None
    return Tally(
        tokens=_by_model(pages),
        cost_usd=cost and round(cost, 10),
        skills=_skills(ledgers),
        calls=_calls(pages),
        subagents=token_sum(list(_by_model(delegated).values())),
        subagent_calls=_calls(delegated),
        model=latest.model if latest else None,
        context=latest.prompt if latest else None,
        window=main.window or (context_window(latest) if latest else None),
        turns=len(main.turns),
    )


def _by_model(pages: list[Page]) -> dict[str, Tokens]:
    found = defaultdict(list)
    for page in pages:
        for model, tokens in page.tokens.items():
            found[model].append(tokens)
    return {model: token_sum(each) for model, each in found.items()}


def _calls(pages: list[Page]) -> int:
    return sum(len(page.marks) for page in pages)


def _skills(ledgers: list[Ledger]) -> list[SkillUse]:
    found: dict[str, SkillUse] = {}
    for ledger in ledgers:
        for use in ledger.skills.values():
            if use.id not in found or found[use.id].succeeded is None:
                found[use.id] = use
    return sorted(found.values(), key=lambda use: use.at)
