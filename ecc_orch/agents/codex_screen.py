"""What Codex's pane shows. The title gives the state; the screen adds what a dialog is about."""

import re

from ecc_orch.agents.base import describe_call
from ecc_orch.agents.codex_limits import is_limit
from ecc_orch.rules.observation import AgentEvent
from ecc_state.records import Attention
from ecc_state.text import shorten

TITLE_ITEMS = ["activity", "run-state", "thread-id"]

_TITLE = re.compile(r"(?:\[ . \] |\W )?(Action Required|Ready|Starting|Working|Thinking|Waiting)(?: \||\Z)")
_THREAD = re.compile(r"\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{1,12}")
_DIALOG_KEYS = re.compile(
    r"\benter (to )?(confirm|continue|select|submit)|\besc (to )?(back|cancel|close|skip)\b", re.I
)
_COMPOSER = re.compile(r"^─+\n›.*\n(?:  .*\n)*─+(?:\n.*){0,3}\Z", re.MULTILINE)
_STATUS = re.compile(r"^[^›\n]*\(\d[\w ]* • esc to interrupt\).*(?:\n +└ (.*))?", re.MULTILINE)
_FIRST_CHOICE = re.compile(r"^ *(?:› )?1\. ", re.MULTILINE)
_APPROVAL = re.compile(r"^ *(?:Would you like to|Do you want to approve|.* needs your approval)", re.MULTILINE)
_QUESTION = re.compile(r"^ *Question \d+/\d+.*", re.MULTILINE)


def thread_id_beginning(title: str) -> str | None:
    """The title has room for all but the id's last few digits."""
    found = _THREAD.search(title)
    return found[0] if found else None


def state(title: str, screen: str) -> AgentEvent | None:
    lines = [line.rstrip() for line in screen.splitlines() if line.strip()]
    text = "\n".join(lines)
    titled = found[1] if (found := _TITLE.match(title)) else None
    has_composer = bool(_COMPOSER.search(text))
    # Menus and the dialogs at start-up leave the title as it was.
    if titled == "Action Required" or (not has_composer and _DIALOG_KEYS.search(" ".join(lines[-2:]))):
        attention, reason = _dialog(text, blocks_a_turn=titled == "Action Required")
        return AgentEvent(activity="waiting", attention=attention, reason=reason)
    status = None if titled == "Ready" else _STATUS.search("\n".join(lines[-12:]))
    if status and status[1] and is_limit(status[1]):
        return AgentEvent(activity="rate-limited", reason=status[1])
    if status or titled not in ("Ready", None):
        return AgentEvent(activity="working")
    return AgentEvent(activity="idle") if titled or has_composer else None


def _dialog(text: str, *, blocks_a_turn: bool) -> tuple[Attention, str | None]:
    choices = list(_FIRST_CHOICE.finditer(text))
    above = text[: choices[-1].start()] if choices else text
    if not blocks_a_turn and "Trust this folder?" in above:
        return "trust", "Codex asks whether to trust this folder"
    if not blocks_a_turn and "Hooks need review" in above:
        return "trust", "Codex asks whether to trust new or changed hooks"
    if "to submit" in text[len(above) :] and _QUESTION.search(above):
        return "question", shorten(_joined(_QUESTION.split(above)[-1]), 300)
    if asked := list(_APPROVAL.finditer(above)):
        return "permission", _request(above[asked[-1].start() :])
    return ("permission", None) if blocks_a_turn else ("question", "a menu is open")


def _request(dialog: str) -> str:
    if command := re.search(r"^ *\$ (.*)", dialog, re.MULTILINE | re.DOTALL):
        return describe_call("Shell", _joined(command[1]))
    if files := re.findall(r"Destination: (.*)", dialog):
        return describe_call("Edit", ", ".join(files))
    return shorten(_joined(dialog), 300)


def _joined(wrapped: str) -> str:
    return " ".join(wrapped.split())
