"""Tokens, cost and skills of a conversation, with its subagents."""

import operator
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path

from msgspec import Struct

from ecc_orch.usage import claude, codex, gemini, opencode, prices
from ecc_orch.usage.ledger import Ledger, Request, SkillUse
from ecc_state.errors import EccError
from ecc_state.records import Tokens

__all__ = ["SkillUse", "Tally", "tally", "tally_together"]

MAX_REMEMBERED = 256

_FORMATS: dict[str, Callable[[Path, str], list[Ledger]]] = {
    "claude": claude.ledgers,
    "codex": codex.ledgers,
    "gemini": gemini.ledgers,
    "opencode": opencode.ledgers,
}


class Tally(Struct, frozen=True):
    tokens: dict[str, Tokens]  # by model
    cost_usd: float | None  # None if a model has no known price
    skills: list[SkillUse]  # oldest first


_remembered: dict[tuple[str, Path, str], tuple[list[Ledger], Tally]] = {}


def tally(agent: str, transcript: Path, conversation_id: str) -> Tally:
    """Callers must not change the result. Raises OSError if the transcript is not there, EccError if unreadable."""
    key = (agent, transcript, conversation_id)
    ledgers = _ledgers(*key)
    known = _remembered.get(key)
    if known and len(known[0]) == len(ledgers) and all(map(operator.is_, known[0], ledgers)):
        return known[1]
    if not known and len(_remembered) >= MAX_REMEMBERED:
        _remembered.clear()
    result = _add_up(ledgers)
    _remembered[key] = (ledgers, result)
    return result


def tally_together(conversations: Iterable[tuple[str, Path, str]]) -> Tally:
    """Like `tally`, for several conversations. What forks share is counted once."""
    return _add_up(ledger for conversation in dict.fromkeys(conversations) for ledger in _ledgers(*conversation))


def _ledgers(agent: str, transcript: Path, conversation_id: str) -> list[Ledger]:
    if agent not in _FORMATS:
        raise EccError(f"the usage of {agent} is unreadable", f"tokens are counted for {', '.join(_FORMATS)}")
    return _FORMATS[agent](transcript, conversation_id)


def _add_up(ledgers: Iterable[Ledger]) -> Tally:
    whole = Ledger()
    for ledger in ledgers:
        shared = [(key, whole.requests[key]) for key in whole.requests.keys() & ledger.requests.keys()]
        whole.requests |= ledger.requests
        for key, request in shared:
            whole.add(key, request)
        for use in ledger.skills.values():
            if use.id not in whole.skills or whole.skills[use.id].succeeded is None:
                whole.skills[use.id] = use
    by_model = defaultdict(list)
    for request in whole.requests.values():
        by_model[request.model].append(request)
    return Tally(
        {model: _tokens(requests) for model, requests in by_model.items()},
        _cost(whole.requests.values()),
        sorted(whole.skills.values(), key=lambda use: use.at),
    )


def _tokens(requests: list[Request]) -> Tokens:
    return Tokens(*(sum(map(operator.attrgetter(kind), requests)) for kind in Tokens.__struct_fields__))


def _cost(requests: Iterable[Request]) -> float | None:
    total = 0.0
    for request in requests:
        if (cost := prices.cost_usd(request)) is None:
            return None
        total += cost
    return round(total, 10)
