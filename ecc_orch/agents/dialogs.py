"""Telling from a screen that some program is waiting at a dialog. It is the last resort, so it asks for clear signs."""

import re

from ecc_orch.rules.observation import AgentEvent
from ecc_state.records import Attention
from ecc_state.text import shorten

_FOOTER = re.compile(r"\besc to (cancel|exit|go back)\b|\benter to (confirm|select|continue|stay)\b", re.IGNORECASE)
_SELECTED_OPTION = re.compile(r"[❯›▶→>●]\s*(\d[.)]\s*)?(yes|no|allow|deny|exit|trust)\b", re.IGNORECASE)
_ASKED_IN_LINE = re.compile(
    r"([\[(]y(es)?/no?(/\w+)*[\])]|\b(allow|approve|proceed|trust)\b.*\?)[\s:>?]*$", re.IGNORECASE
)
_TRUST = re.compile(r"\btrust (this|the)\b", re.IGNORECASE)
_PERMISSION = re.compile(r"\b(allow|approve|proceed)\b|\bdo you want to (create|make|run|overwrite)", re.IGNORECASE)


def last_lines(screen: str, count: int) -> list[str]:
    lines = (line.strip(" │╭╮╰╯─") for line in screen.splitlines())
    return [line for line in lines if line][-count:]


def has_dialog_footer(screen: str) -> bool:
    return any(_FOOTER.search(line) for line in last_lines(screen, 1))


def find_dialog(screen: str) -> AgentEvent | None:
    lines = last_lines(screen, 14)
    menu = any(_SELECTED_OPTION.match(line) for line in lines[-4:]) and any("?" in line for line in lines)
    if not (lines and (menu or has_dialog_footer(screen) or _ASKED_IN_LINE.search(lines[-1]))):
        return None
    question = next((line for line in reversed(lines) if "?" in line), lines[-1] if len(lines) < 14 else lines[-2])
    attention: Attention = "question"
    if _TRUST.search("\n".join(lines[lines.index(question) :])):
        attention = "trust"
    elif _PERMISSION.search(question):
        attention = "permission"
    return AgentEvent(activity="waiting", attention=attention, reason=shorten(question, 200), vague=True)
